"""Makes a capture of each dispatch of a file and of each graphics stage, with its name and its resources."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.kernels import kernel_named
from gpu2perfetto.inputs.amd.markers.tables import MarkerTables
from gpu2perfetto.inputs.amd.raw.survey import RSRC1, RSRC2
from gpu2perfetto.inputs.amd.se_records import summary_of
from gpu2perfetto.inputs.amd.sqtt.layout import parse_word
from gpu2perfetto.inputs.rgp.commands import ApiEvent, hash_text
from gpu2perfetto.inputs.rgp.decoding import CaptureCode, Share
from gpu2perfetto.inputs.rgp.launches import INITIATOR, Launches
from gpu2perfetto.inputs.rgp.marker_layout import APPLICATION_EVENTS, UNKNOWN_EVENT
from gpu2perfetto.inputs.rgp.pipelines import Pipeline, Pipelines, SharedCode
from gpu2perfetto.inputs.rgp.streams import SurveyedStream
from gpu2perfetto.inputs.rgp.workloads import UNKNOWN_STAGE, Workload, Workloads
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture, Contents, Kernel, SeSummary, WaveFilter
from gpu2perfetto.model.chips import WAVE64, Chip, chip_named
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.recording import Recording
from gpu2perfetto.model.se_reader import SeReader
from gpu2perfetto.model.table import Ints, distinct

FORM = "rgp"
BEFORE_ALL, AFTER_ALL = -(2**62), 2**62
NOTABLE_OVERLAP = 0.2  # the wave cycles of other work, as a share of a capture's own
DRIVER_SYMBOL = "_amdgpu_"  # how the entry points of all graphics drivers begin
WAVE32 = 32
LARGEST_GRID = 2**62


@dataclass(frozen=True)
class WaveCycles:
    """An SE's wave cycles up to each cycle at which a wave began or ended."""

    cycles: Ints
    totals: Ints

    @classmethod
    def of(cls, begin: Ints, end: Ints) -> "WaveCycles":
        cycles = np.concatenate([begin, end]).astype(np.float64)
        order = np.argsort(cycles, kind="stable")
        resident = np.cumsum(np.where(order < len(begin), 1, -1))
        return cls(cycles[order], np.append(0, np.cumsum(resident[:-1] * np.diff(cycles[order]))))

    def between(self, begin: int, end: int) -> float:
        first, last = self.totals[self.cycles.searchsorted([begin, end]).clip(max=len(self.cycles) - 1)]
        return float(last - first)


class FileCaptures:
    """The captures of one file, made as they are asked for."""

    def __init__(self, recording: Recording, workloads: Workloads, pipelines: Pipelines, shared: SharedCode) -> None:
        self._recording, self._pipelines, self._shared = recording, pipelines, shared
        self._streams = {surveyed.se: surveyed for surveyed in workloads.streams}
        self._launches, self._generation = workloads.reference.launches, workloads.reference.dialect.generation
        self._turns = {se: _turns(surveyed, workloads.in_order) for se, surveyed in self._streams.items()}
        self._wave_cycles = {se: WaveCycles.of(*residence) for se, residence in recording.residence.items()}

    def capture(self, workload: Workload, dispatch: int | None) -> Capture:
        recording, addresses = self._recording, self._addresses(workload)
        kernels = [Kernel(workload.stage, "")] if workload.stage else [self._kernel(at, workload) for at in addresses]
        shares = {se: self._share(workload, se, addresses) for se in sorted(workload.waves)}
        summaries = [_summary(share, workload) for share in shares.values()]
        resources = self._resources(workload)
        launch: dict[str, int | str] | None = None if dispatch is None else {"kernel": kernels[0].name, **resources}

        def contents() -> Contents:
            code, problems = self._code(workload, kernels, addresses, summaries, launch)
            decoder = self._shared.decoder(tuple(self._streams.values()))

            def open_se(se: int, keep: WaveFilter) -> SeReader:
                return decoder.open(shares[se], code, keep)

            return Contents(code.program.code, open_se, problems)

        return Capture(
            run=recording.run,
            agent=None,
            dispatch=dispatch,
            file=recording.file,
            form=FORM,
            generation=self._generation,
            gpu=recording.gpu,
            kernels=kernels,
            summaries=summaries,
            contents=contents,
            realtime_hz=recording.realtime_hz,
            resources=resources,
            problems=[*self._doubts(workload), *self._overlap(shares, summaries)],
            recording=recording,
        )

    def _addresses(self, workload: Workload) -> list[int]:
        """The addresses at which the waves start, in rising order."""
        if workload.launch is not None:
            return [int(self._launches.address[workload.launch])]
        starts = (self._streams[se].lifetimes["address"][rows] for se, rows in workload.waves.items())
        return [] if workload.stage else distinct(np.concatenate(list(starts))).tolist()

    def _kernel(self, address: int, workload: Workload) -> Kernel:
        pipeline, symbol = self._pipelines.at(address), ""
        with self._pipelines.tolerant():
            symbol = symbol_at(pipeline, address)
        return kernel_of(address, pipeline, symbol, workload.event)

    def _share(self, workload: Workload, se: int, addresses: list[int]) -> Share:
        surveyed, rows = self._streams[se], workload.waves[se]
        kernel = np.searchsorted(addresses, surveyed.lifetimes["address"][rows]) if len(addresses) > 1 else 0
        return Share(surveyed, rows, kernel, _begin(surveyed, workload), self._turns[se][workload])

    def _resources(self, workload: Workload) -> dict[str, int]:
        if workload.launch is None:
            return {}
        pipeline = self._pipelines.at(int(self._launches.address[workload.launch]))
        resources = _launched(self._launches, workload.launch, workload.event, chip_named(self._recording.gpu.name))
        with self._pipelines.tolerant():
            if pipeline and pipeline.code and (stage := pipeline.code.pipeline.hardware_stages.get(".cs")):
                stated = {"sgprs": stage.sgpr_count, "scratch_bytes": stage.scratch_memory_size}
                resources |= {name: value for name, value in stated.items() if value is not None}
        return resources

    def _doubts(self, workload: Workload) -> list[LocatedProblem]:
        waves, file = sum(map(len, workload.waves.values())), self._recording.file
        if workload.stage == UNKNOWN_STAGE:
            cause = "has waves whose stage cannot be told, so any compute waves among them are in no dispatch"
            return [LocatedProblem("stage_unknown", cause, file, waves)]
        if workload.stage is None and workload.launch is None:
            cause = "has waves whose launch is not in the trace, so they are in no dispatch"
            return [LocatedProblem("dispatch_unknown", cause, file, waves)]
        return []

    def _overlap(self, shares: dict[int, Share], summaries: list[SeSummary]) -> list[LocatedProblem]:
        everything = sum(self._wave_cycles[each.se].between(each.earliest, each.latest) for each in summaries)
        spans = ((share.surveyed.lifetimes, share.lifetimes) for share in shares.values())
        alone = sum(float((lifetimes["end"][rows] - lifetimes["begin"][rows]).sum()) for lifetimes, rows in spans)
        cause = "has dispatches that run beside other work; each is analysed as if it had the SIMDs to itself"
        notable = everything > (1 + NOTABLE_OVERLAP) * alone
        return [LocatedProblem("dispatches_overlap", cause, self._recording.file)] if notable else []

    def _code(
        self,
        workload: Workload,
        kernels: list[Kernel],
        addresses: list[int],
        summaries: list[SeSummary],
        launch: dict[str, int | str] | None,
    ) -> tuple[CaptureCode, list[LocatedProblem]]:
        jumps = (self._streams[each.se].jumps_between(each.earliest, each.latest) for each in summaries)
        entered = set(addresses).union(*jumps) if addresses else set()
        entries = {address: pipeline for address in sorted(entered) if (pipeline := self._pipelines.at(address))}
        chip, options = self._recording.gpu.name, self._shared.options
        program, library = self._shared.program(entries, self._generation, chip)
        homes = [entries[address].load.code_object if address in entries else 0 for address in addresses] or [0]
        tables = MarkerTables(kernels, homes, library, CodeJson(), (self._generation, chip), options)
        loads = list(dict.fromkeys(pipeline.load for pipeline in entries.values()))
        no_code = self._no_code(workload, [address for address in addresses if address])
        code = CaptureCode(program, loads, tables, launch, workload.stage is None, no_code)
        return code, [*library.problems, *program.problems]

    def _no_code(self, workload: Workload, addresses: list[int]) -> LocatedProblem | None:
        lacking = [address for address in addresses if not ((each := self._pipelines.at(address)) and each.code)]
        if workload.stage:
            cause = "graphics waves have no pc, so their instructions are named by class"
        elif lacking:
            cause = f"has no code for the shader at {lacking[0]:#x}, so its instructions are named by class; "
            cause += "--code-object FILE@ADDRESS gives it"
        else:
            return None
        return LocatedProblem("no_code", cause, self._recording.file)


def _begin(surveyed: SurveyedStream, workload: Workload) -> int:
    first_wave = int(surveyed.lifetimes["begin"][workload.waves[surveyed.se]].min())
    return first_wave if workload.launch is None else min(first_wave, workload.launched.get(surveyed.se, first_wave))


def _turns(surveyed: SurveyedStream, workloads: list[Workload]) -> dict[Workload, tuple[int, int]]:
    """For each workload with waves on the SE, the cycles from its begin to that of the next."""
    begins = {workload: _begin(surveyed, workload) for workload in workloads if surveyed.se in workload.waves}
    in_order = sorted(begins, key=begins.__getitem__)
    bounds = [BEFORE_ALL, *(begins[workload] for workload in in_order[1:]), AFTER_ALL]
    return dict(zip(in_order, pairwise(bounds), strict=False))


def _summary(share: Share, workload: Workload) -> SeSummary:
    surveyed = share.surveyed
    waves, _ = surveyed.waves(share.lifetimes)
    samples = surveyed.samples_around(share.begin, int(waves.end.max()))
    summary = summary_of(surveyed.se, waves, None if workload.launch is None else share.begin, samples)
    part = float(surveyed.traced_share[share.lifetimes].sum())
    return replace(
        summary, instructions=round(part * surveyed.tokens.instructions), words=round(part * surveyed.tokens.words)
    )


def symbol_at(pipeline: Pipeline | None, address: int) -> str:
    """The kernel's own name, if it has one, as those of HIP and OpenCL do."""
    function = pipeline.code.function_at(address - pipeline.load.base) if pipeline and pipeline.code else None
    return function.symbol if function and not function.symbol.startswith(DRIVER_SYMBOL) else ""


def kernel_of(address: int, pipeline: Pipeline | None, symbol: str, event: ApiEvent | None) -> Kernel:
    """Name a kernel by its symbol, else its innermost label, else its pipeline's name or hash.

    Graphics drivers call every compute shader _amdgpu_cs_main, so the hash stands in for their symbol.
    """
    labels = tuple(filter(None, event.command.labels)) if event else ()
    if symbol:
        return replace(kernel_named(symbol), aliases=labels)
    known_as = pipeline.known_as if pipeline else None
    api_hash = known_as.api_hash if known_as else event.pipeline if event else None
    by_hash = f"pipeline {hash_text(api_hash)}" if api_hash else ""
    if names := ((known_as.name,) if known_as and known_as.name else ()) + labels:
        return Kernel(names[-1], by_hash, aliases=names[:-1])
    if not (by_hash or address):
        return UNKNOWN_KERNEL
    name, what = by_hash or f"kernel at {address:#x}", event.command.name if event else UNKNOWN_EVENT
    by_driver = what not in APPLICATION_EVENTS and not what.startswith(UNKNOWN_EVENT)
    return Kernel(f"{name} ({what})" if by_driver else name, by_hash)


def _launched(launches: Launches, row: int, event: ApiEvent | None, chip: Chip) -> dict[str, int]:
    """The resources that the launch's registers state. `grid_size` is in work-items."""
    threads, initiator = int(launches.threads[row]), parse_word(INITIATOR, int(launches.initiator[row]))
    if not threads:
        return {}
    rsrc1, rsrc2 = parse_word(RSRC1, int(launches.rsrc1[row])), parse_word(RSRC2, int(launches.rsrc2[row]))
    wave_size = (WAVE32 if initiator.wave32 else WAVE64) if initiator.launch else chip.wave_size
    resources = {"workgroup_size": threads, "wave_size": wave_size}
    resources["vgprs"] = chip.vgprs_in_blocks(rsrc1.vgprs + 1, wave_size)
    if chip.lds_block or not rsrc2.lds:
        resources["lds_bytes"] = rsrc2.lds * chip.lds_block
    size = int(launches.workgroups[row]) * (1 if initiator.counts_threads else threads)
    if 0 < (grid_size := event.workgroups * threads if event and event.workgroups else size) < LARGEST_GRID:
        resources["grid_size"] = grid_size
    return resources
