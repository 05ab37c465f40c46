"""Gathers what the other files of a run say about one of its captures."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from gpu2perfetto.inputs.amd.addresses import CodeLoad
from gpu2perfetto.inputs.amd.catalogue import CaptureFiles, Process
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.amd.code.library import Library, LooseCodeObject
from gpu2perfetto.inputs.amd.code.store import CodeStore
from gpu2perfetto.inputs.amd.results.records import Results
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture, Kernel
from gpu2perfetto.model.chips import chip_named, chosen_gpu, possible_chips
from gpu2perfetto.model.dispatches import Dispatch, Gpu

_DECORATIONS = re.compile(r"\s|\[clone [^\]]*\]|\(\.kd\)")
_BARE_NAME = re.compile(r"[\w:]+")


class _HostName(str):
    """The host's name for a kernel. A reader that finds no symbol borrows it, so it is no evidence for a join."""


@dataclass(eq=False)
class Run:
    """One process with its results, indexed so that a capture's share costs the same however many there are."""

    process: Process
    results: Results
    loose_objects: list[LooseCodeObject]
    gpu_option: str | None
    codes: CodeStore  # of the whole job
    opened_objects: dict[File, CodeObject] = field(default_factory=dict)  # shared by its captures

    def __post_init__(self) -> None:
        self._by_id: dict[int | None, list[Dispatch]] = defaultdict(list)
        for dispatch in self.results.dispatches:
            self._by_id[dispatch.id].append(dispatch)
        self._only_gpu = common_gpu(self.results.gpus.values())
        self._loads: dict[int | None, list[CodeLoad]] = {}

    def namesakes(self, capture_files: CaptureFiles) -> list[Dispatch]:
        """The dispatches with the capture's number, on its GPU if that is known."""
        node = self._node(capture_files)
        return [dispatch for dispatch in self._by_id.get(capture_files.dispatch, []) if node in (None, dispatch.node)]

    def metadata(self, capture_files: CaptureFiles, host: Dispatch | None) -> "RunMetadata":
        node = host.node if host else self._node(capture_files)
        if node not in self._loads:
            loads = (load for load in self.results.loads if node is None or load.node in (None, node))
            self._loads[node] = [CodeLoad(load.code_object, load.base, load.size) for load in loads]
        gpu = self.results.gpus.get(node) if node is not None else None
        return RunMetadata(self, host, gpu or self._only_gpu, self._loads[node])

    def _node(self, capture_files: CaptureFiles) -> int | None:
        return self.results.nodes.get(capture_files.agent) if capture_files.agent is not None else None


@dataclass(eq=False)
class RunMetadata:
    """What a reader needs to know of a capture beyond its own files. `host` is its launch as the host saw it."""

    whole_run: Run
    host: Dispatch | None
    known_gpu: Gpu | None
    loads: list[CodeLoad]

    @property
    def run(self) -> str:
        return self.whole_run.process.run

    @property
    def codes(self) -> CodeStore:
        return self.whole_run.codes

    def library(self) -> Library:
        run = self.whole_run
        return Library(run.process.code_objects, run.loose_objects, run.opened_objects)

    def gpu(self, chip: str | None, generation: str) -> Gpu:
        """The capture's GPU. `chip` is that of its code. A file that names another generation is passed over."""
        names = (chip, self.whole_run.process.chip)
        stated = [*filter(None, [self.known_gpu]), *(Gpu(name) for name in names if name)]
        gpu = next((gpu for gpu in stated if gpu.name and _fits(gpu.name, generation)), Gpu(generation))
        return chosen_gpu(gpu, self.whole_run.gpu_option, self.run)

    @property
    def kernel_name(self) -> str:
        return _HostName(self.host.kernel) if self.host else ""

    @property
    def resources(self) -> dict[str, int]:
        return self.host.resources if self.host else {}


def common_gpu(gpus: Iterable[Gpu]) -> Gpu | None:
    """What is true of the traced GPU, whichever of these it was. That is None if they are of different chips."""
    distinct = set(gpus)
    if len(distinct) > 1:
        distinct = {replace(gpu, product=None) for gpu in distinct}
    if len(distinct) > 1:
        distinct = {replace(gpu, cus=None, ses=None) for gpu in distinct}
    return distinct.pop() if len(distinct) == 1 else None


def _fits(chip: str, generation: str) -> bool:
    return not possible_chips(chip) or chip_named(chip).generation == chip_named(generation).generation


def is_launch_of(dispatch: Dispatch, capture: Capture) -> bool:
    """Whether the kernels agree. A capture that knows no name of its own must at least have the workgroup size."""
    kernels = [kernel for kernel in capture.kernels if kernel != UNKNOWN_KERNEL]
    if len(kernels) == 1 and (not kernels[0].symbol or isinstance(kernels[0].symbol, _HostName)):
        sizes = {resources.get("workgroup_size") for resources in (capture.resources, dispatch.resources)}
        return len(sizes - {None}) <= 1
    return not kernels or any(not kernel.symbol or _is_same_kernel(dispatch.kernel, kernel) for kernel in kernels)


def _is_same_kernel(name: str, kernel: Kernel) -> bool:
    """Whether the names are of one kernel. rocprofv3 can cut a name down to that of the bare function."""
    host_name, traced_name = (_DECORATIONS.sub("", text) for text in (name, kernel.name))
    if host_name in (traced_name, kernel.symbol) or re.fullmatch(r"kernel \d+", name):
        return True
    return _is_cut_from(host_name, kernel.name) or _is_cut_from(traced_name, name)


def _is_cut_from(short: str, full: str) -> bool:
    if not _BARE_NAME.fullmatch(short):
        return False
    mangled = full.startswith("_Z") and f"{len(short)}{short}" in full
    return mangled or re.search(rf"(?:^|[ :]){re.escape(short)}[<(]", full) is not None
