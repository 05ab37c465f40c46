"""What the other files of a run say about one of its captures."""

from dataclasses import dataclass, replace

from gpu2perfetto.errors import Gpu2PerfettoError
from gpu2perfetto.inputs.amd.addresses import CodeLoad
from gpu2perfetto.inputs.amd.catalogue import CaptureFiles, Process
from gpu2perfetto.inputs.amd.code.library import Library, LooseCodeObject
from gpu2perfetto.inputs.amd.results.records import Results
from gpu2perfetto.model.chips import Chip, _can_be as can_be
from gpu2perfetto.model.dispatches import Dispatch, Gpu


@dataclass(frozen=True)
class RunMetadata:
    run: str
    process: Process
    loose_objects: list[LooseCodeObject]
    host: Dispatch | None
    known_gpu: Gpu | None
    loads: list[CodeLoad]
    chosen_chip: Chip | None = None

    @classmethod
    def of(
        cls, capture_files: CaptureFiles, process: Process, results: Results, loose_objects: list[LooseCodeObject]
    ) -> "RunMetadata":
        node = results.nodes.get(capture_files.agent) if capture_files.agent is not None else None
        host = next((d for d in results.dispatches if d.id == capture_files.dispatch and node in (None, d.node)), None)
        node = host.node if host else node
        alike = {replace(gpu, product="") for gpu in results.gpus.values()}
        gpu = results.gpus.get(node) if node is not None else None
        gpu = gpu or (next(iter(results.gpus.values())) if len(alike) == 1 else None)
        loads = [
            CodeLoad(load.code_object, load.base, load.size)
            for load in results.loads
            if node is None or load.node in (None, node)
        ]
        return cls(process.run, process, loose_objects, host, gpu, loads)

    def library(self) -> Library:
        return Library(self.process.code_objects, self.loose_objects)

    def gpu(self, chip: str | None, generation: str) -> Gpu:
        gpu = self.known_gpu or Gpu(chip or self.process.chip or generation)
        if not self.chosen_chip:
            return gpu
        for name in (gpu.name, generation):
            if not can_be(name, self.chosen_chip):
                raise Gpu2PerfettoError(f"{self.run}: is from {name}, not --gpu {self.chosen_chip.name}")
        return replace(gpu, name=self.chosen_chip.name)

    @property
    def kernel_name(self) -> str:
        return self.host.kernel if self.host else ""

    @property
    def resources(self) -> dict[str, int]:
        return self.host.resources if self.host else {}
