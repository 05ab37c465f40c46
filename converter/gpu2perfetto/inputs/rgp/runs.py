"""Reads the .rgp files of each folder as one run, whose dispatches are numbered from 1 in order of time."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gpu2perfetto.common.errors import InputError, nothing_matches
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.amd.se_records import summary_of
from gpu2perfetto.inputs.amd.sqtt.layout import Dialect
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.rgp import CHUNK_LIST_MAGIC, RDF_MAGICS
from gpu2perfetto.inputs.rgp.captures import FileCaptures, symbol_at
from gpu2perfetto.inputs.rgp.chunk_list import read_chunk_list
from gpu2perfetto.inputs.rgp.contents import Device, RgpContents, StreamChunk
from gpu2perfetto.inputs.rgp.pipelines import Pipelines, SharedCode
from gpu2perfetto.inputs.rgp.rdf import read_rdf
from gpu2perfetto.inputs.rgp.streams import GFX8_FORMAT, SurveyedStream, survey_stream
from gpu2perfetto.inputs.rgp.workloads import Workload, Workloads, divide
from gpu2perfetto.model.capture import SeSummary
from gpu2perfetto.model.chips import CHIPS, chosen_gpu
from gpu2perfetto.model.dispatches import Gpu
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.recording import Recording, Residence

MOST_SES = 256
POSSIBLE_TICK_HZ = range(10**6, 10**10)
# A chunk list gives only Mesa's name for a chip. Later chips have names such as GFX1151, which need no table.
MESA_NAMES = {
    "vega10": "gfx900", "raven": "gfx902", "vega12": "gfx904", "vega20": "gfx906", "raven2": "gfx909",
    "renoir": "gfx90c", "navi10": "gfx1010", "navi12": "gfx1011", "navi14": "gfx1012", "navi21": "gfx1030",
    "navi22": "gfx1031", "navi23": "gfx1032", "vangogh": "gfx1033", "navi24": "gfx1034", "rembrandt": "gfx1035",
    "raphael_mendocino": "gfx1036", "navi31": "gfx1100", "navi32": "gfx1101", "navi33": "gfx1102",
    "phoenix": "gfx1103", "phoenix2": "gfx1103", "strix1": "gfx1150", "strix_halo": "gfx1151", "krackan1": "gfx1152",
}  # fmt: skip
POSSIBLE_COUNTS = range(1, 65)  # of SEs, and of the CUs in one
POSSIBLE_MHZ = range(100, 10_000)
POSSIBLE_WAVE_SLOTS = range(1, 33)


def read_runs(files: list[File], options: Options, workers: Workers) -> Inputs:
    inputs = Inputs()
    folders: defaultdict[Path, list[RgpContents]] = defaultdict(list)
    for file in files:
        try:
            contents = read_contents(file)
        except InputError as error:
            inputs.refusals.append(error)
        else:
            folders[file.folder].append(contents)
    for members in folders.values():
        name = members[0].file.name
        run = _FolderReader(name if len(members) == 1 else os.path.dirname(name) or ".", options, workers)
        for contents in sorted(members, key=_order):
            try:
                inputs.add(run.read(contents))
            except InputError as error:
                inputs.refusals.append(error)
    if options.dispatch and inputs.sources and not inputs.captures:
        dispatches = (number for recording in inputs.of(Recording) for number in recording.dispatches)
        raise nothing_matches("dispatch", options.dispatch, dispatches)
    return inputs


def read_contents(file: File) -> RgpContents:
    if file.head.startswith(CHUNK_LIST_MAGIC):
        return read_chunk_list(file)
    if file.head.startswith(RDF_MAGICS):
        return read_rdf(file)
    if not file.head:
        raise file.error("is empty")
    raise file.error(f"is not a Radeon GPU Profiler file: it begins with {file.head[:8].hex(' ')}, not B00P or AMD_RDF")


def _order(contents: RgpContents) -> tuple[int, list[str]]:
    """Order files by the host's clock and then by name, with submit9 before submit10."""
    times = [event.submitted_ns for event in contents.queue_events if event.submitted_ns]
    name = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", contents.file.name)]
    return min(times or [pair.host_ns for pair in contents.clock_pairs], default=0), name


class _FolderReader:
    """Reads the files of one folder in order of time, and makes the recording and the captures of each."""

    def __init__(self, name: str, options: Options, workers: Workers) -> None:
        self._name, self._options, self._workers = name, options, workers
        self._shared = SharedCode(options)
        self._launches = 0

    def read(self, contents: RgpContents) -> Inputs:
        workloads = divide(self._surveys(contents), contents)
        pipelines = Pipelines(contents, self._shared.numbers, self._options)
        numbers = self._numbered(workloads.in_order)
        gpu = self._gpu(contents, workloads, pipelines)
        recording = self._recording(contents, workloads, gpu, list(numbers.values()))
        maker = FileCaptures(recording, workloads, pipelines, self._shared)
        captures = [maker.capture(each, number) for each, number in numbers.items() if number in self._options.dispatch]
        problems = [*contents.problems, *workloads.problems, *_unclaimed_problems(contents, workloads)]
        problems += dict.fromkeys(pipelines.problems)
        return Inputs(captures=captures, sources=[recording], problems=problems)

    def _surveys(self, contents: RgpContents) -> list[SurveyedStream]:
        """Survey all streams, whatever --se says, so that a dispatch has one number."""
        if any(chunk.format == GFX8_FORMAT for chunk in contents.streams):
            raise contents.file.error("is from a gfx8 GPU, such as Polaris or Fiji; only gfx9 and later can be read")
        results = self._workers.results(partial(_attempt, chunk, contents) for chunk in contents.streams)
        surveys: dict[int, SurveyedStream] = {}
        for chunk, result in zip(contents.streams, results, strict=True):
            if isinstance(result, InputError):
                contents.problems.append(LocatedProblem("unusable_file", result.cause, result.file))
            elif chunk.se in surveys or chunk.se >= MOST_SES or not _of_one_generation([*surveys.values(), result]):
                contents.leave_out(f"has a stream for SE {chunk.se:,} that does not fit the others", "unusable_file")
            else:
                surveys[chunk.se] = result
        if not surveys:
            raise contents.file.error(_why_no_stream(contents))
        return [surveys[se] for se in sorted(surveys)]

    def _numbered(self, workloads: list[Workload]) -> dict[Workload, int | None]:
        """The workloads that have waves, with the numbers of the dispatches among them."""
        numbers: dict[Workload, int | None] = {}
        for workload in workloads:
            self._launches += workload.launch is not None
            if workload.waves and workload.launch is None:
                numbers[workload] = None
            elif workload.waves:
                numbers[workload] = self._launches
                if workload.event:
                    workload.event.command.dispatches.append(self._launches)
        return numbers

    def _gpu(self, contents: RgpContents, workloads: Workloads, pipelines: Pipelines) -> Gpu:
        targets = []
        for address in workloads.reference.launches.address[:1].tolist():
            with pipelines.tolerant():
                if (pipeline := pipelines.at(address)) and pipeline.code and symbol_at(pipeline, address):
                    targets.append(pipeline.code.target)
        gpu = gpu_of(contents.device, workloads.reference.dialect, targets)
        return chosen_gpu(gpu, self._options.gpu, contents.file.name)

    def _recording(self, contents: RgpContents, workloads: Workloads, gpu: Gpu, numbers: list[int | None]) -> Recording:
        hz, near = contents.device.ticks_per_second, _known_tick(contents) or 0
        return Recording(
            file=contents.file.name,
            run=self._name,
            gpu=gpu,
            summaries=[_whole_summary(surveyed) for surveyed in workloads.streams],
            realtime_hz=hz if hz in POSSIBLE_TICK_HZ else 0,
            clock_pair=min(contents.clock_pairs, key=lambda pair: abs(pair.tick - near), default=None),
            residence={
                each.se: Residence(each.lifetimes["begin"], each.lifetimes["end"]) for each in workloads.streams
            },
            command_se=workloads.reference.se,
            commands=workloads.commands,
            queue_events=contents.queue_events,
            sample_ticks=contents.sample_ticks,
            counters=contents.counters,
            captures=len(numbers),
            dispatches=[number for number in numbers if number is not None],
        )


def _why_no_stream(contents: RgpContents) -> str:
    if not contents.problems:
        return "holds no thread trace"
    first = contents.problems[0]
    return f"holds no usable thread trace: {first.cause if first.file == contents.file.name else first.message}"


def _attempt(chunk: StreamChunk, contents: RgpContents) -> SurveyedStream | InputError:
    try:
        return survey_stream(chunk, contents.api, _known_tick(contents))
    except InputError as error:
        return error


def _of_one_generation(streams: list[SurveyedStream]) -> bool:
    return len({surveyed.dialect.name for surveyed in streams}) == 1


def _known_tick(contents: RgpContents) -> int | None:
    """A value of the GPU's counter, from as near the time of the streams as possible."""
    ticks = contents.sample_ticks[:1].tolist() + [event.begin_tick for event in contents.queue_events]
    return next(filter(None, [*ticks, *(pair.tick for pair in contents.clock_pairs)]), None)


def _whole_summary(surveyed: SurveyedStream) -> SeSummary:
    waves, _ = surveyed.waves(np.arange(len(surveyed.lifetimes["begin"])))
    launch = int(surveyed.launches.time.min()) if len(surveyed.launches) else None
    return summary_of(surveyed.se, waves, launch, surveyed.realtime)


def _unclaimed_problems(contents: RgpContents, workloads: Workloads) -> list[LocatedProblem]:
    """The problems that no capture will tell: the faults of streams that have no wave, and what is not read."""
    file, idle = contents.file.name, [each for each in workloads.streams if not len(each.lifetimes["begin"])]
    problems = [replace(problem, cycle=None) for surveyed in idle for problem in surveyed.problems]
    if len(idle) == len(workloads.streams):
        problems.append(LocatedProblem("no_waves", "holds no wave", file))
    if contents.has_raw_counters and not contents.counters:
        cause = "has only raw counters, whose events it does not name, so they are left out; a later Mesa names them"
        problems.append(LocatedProblem("unsupported", cause, file))
    return problems


def gpu_of(device: Device, dialect: Dialect, code_targets: Iterable[str | None]) -> Gpu:
    """Name the GPU. `code_targets` are those of HIP and OpenCL kernels; Mesa's name one chip for a whole generation.

    tinygrad calls every GPU NAVI31, so the device's description holds only if its name fits the streams and the code.
    """
    named = device.target or MESA_NAMES.get(device.product.lower(), device.product.lower())
    fitting = (
        name for name in (*code_targets, named) if name in CHIPS and CHIPS[name].generation == dialect.generation
    )
    name = next(fitting, None) or dialect.name
    if named in CHIPS and named != name:
        return Gpu(name)
    mhz = device.rated_hz // 10**6
    slots = device.wave_slots if device.wave_slots in POSSIBLE_WAVE_SLOTS else 0
    gpu = Gpu(name, device.product, mhz if mhz in POSSIBLE_MHZ else 0, slots)
    is_sized = device.ses in POSSIBLE_COUNTS and device.cus_per_se in POSSIBLE_COUNTS
    return replace(gpu, cus=device.ses * device.cus_per_se, ses=device.ses) if is_sized else gpu
