"""What the other files of a run say about one of its captures."""

from dataclasses import dataclass, replace

from gpu2perfetto.model.dispatches import Dispatch, Gpu
from gpu2perfetto.readers.amd.addresses import Load
from gpu2perfetto.readers.amd.catalogue import Process, Shot
from gpu2perfetto.readers.amd.code.library import Library, Stray
from gpu2perfetto.readers.amd.results.records import Results


@dataclass(frozen=True)
class Surroundings:
    run: str
    process: Process
    strays: list[Stray]
    host: Dispatch | None
    known_gpu: Gpu | None
    loads: list[Load]

    @classmethod
    def of(cls, shot: Shot, process: Process, results: Results, strays: list[Stray]) -> "Surroundings":
        node = results.nodes.get(shot.agent) if shot.agent is not None else None
        host = next((d for d in results.dispatches if d.id == shot.dispatch and node in (None, d.node)), None)
        node = host.node if host else node
        alike = {replace(gpu, product="") for gpu in results.gpus.values()}
        gpu = results.gpus.get(node) if node is not None else None
        gpu = gpu or (next(iter(results.gpus.values())) if len(alike) == 1 else None)
        loads = [
            Load(load.code_object, load.base, load.size)
            for load in results.loads
            if node is None or load.node in (None, node)
        ]
        return cls(process.run, process, strays, host, gpu, loads)

    def library(self) -> Library:
        return Library(self.process.code_objects, self.strays)

    def gpu(self, chip: str | None, generation: str) -> Gpu:
        return self.known_gpu or Gpu(chip or self.process.chip or generation)

    @property
    def kernel_name(self) -> str:
        return self.host.kernel if self.host else ""

    @property
    def resources(self) -> dict[str, int]:
        return self.host.resources if self.host else {}
