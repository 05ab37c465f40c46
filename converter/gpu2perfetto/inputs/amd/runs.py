"""Reads each profiled process: its captures, in the form that suits, and its kernel trace."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from gpu2perfetto.common.errors import InputError, nothing_matches
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.text import shortened
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.amd import kernel_traces
from gpu2perfetto.inputs.amd.catalogue import CODE, INDEX, CaptureFiles
from gpu2perfetto.inputs.amd.code.library import LooseCodeObject
from gpu2perfetto.inputs.amd.code.store import CodeStore
from gpu2perfetto.inputs.amd.companions import with_companions
from gpu2perfetto.inputs.amd.consecutive import SharedRecords, by_kernel
from gpu2perfetto.inputs.amd.decoded.capture import is_complete, read_decoded
from gpu2perfetto.inputs.amd.processes import processes_of
from gpu2perfetto.inputs.amd.recognition import SortedFiles, sort_files
from gpu2perfetto.inputs.amd.results import read_results
from gpu2perfetto.inputs.amd.results.counters import join_counters
from gpu2perfetto.inputs.amd.run_metadata import Run, RunMetadata, is_launch_of
from gpu2perfetto.inputs.files import File, file_at
from gpu2perfetto.inputs.other_files import CODE_OBJECT, explained
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.chips import chip_from_option, chosen_gpu
from gpu2perfetto.model.dispatches import Dispatch
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem

_NO_WAVES = (
    "no wave was traced; the kernel may be too small to reach the traced shader engines, so record again with more "
    "of them in --att-shader-engine-mask, or with a larger grid"
)
_LONGEST_KERNEL = 60


def read_runs(files: list[File], options: Options, workers: Workers) -> Inputs:
    codes, reader = CodeStore(), _CaptureReader(options, workers)
    if options.gpu:
        chip_from_option(options.gpu)
    sorted_files = sort_files(with_companions(files))
    loose_objects = [LooseCodeObject(file) for file in sorted_files.loose_objects]
    loose_objects += [LooseCodeObject(file_at(one.path), one.address, required=True) for one in options.code_object]
    processes, problems = processes_of(sorted_files, options.dispatch)
    numbers = [capture_files.dispatch for process in processes for capture_files in process.captures]
    if numbers and not any(number in options.dispatch for number in numbers):
        raise nothing_matches("dispatch", options.dispatch, numbers)
    inputs = Inputs(problems=problems)
    for process in processes:
        run = Run(process, read_results(process.results), loose_objects, options.gpu, codes)
        kernel_traces.add(process, run.results, inputs, beside_captures=bool(numbers))
        for capture_files in process.captures:
            if capture_files.dispatch in options.dispatch:
                reader.add(capture_files, run, inputs)
    join_counters(processes, inputs)
    kernel_traces.apply_filters(inputs, options)
    if not numbers:
        inputs.refusals += _orphans(sorted_files)
    return inputs


def _orphans(files: SortedFiles) -> list[InputError]:
    """Refuse code that has no thread trace. A compiler's output that lies in a folder is no sign of a missing one."""
    codes = [folder[CODE] for folder in files.folders]
    orphans = [*files.numbered_objects, *codes, *(file for file in files.loose_objects if file.named)]
    return [explained([file]) or file.error("is " + "; ".join(CODE_OBJECT)) for file in orphans[:1]]


@dataclass(eq=False)
class _CaptureReader:
    """Reads the captures of one job."""

    options: Options
    workers: Workers
    shared: SharedRecords = field(default_factory=SharedRecords)

    def add(self, capture_files: CaptureFiles, run: Run, inputs: Inputs) -> None:
        options = self.options
        try:
            capture = self._with_host(capture_files, run)
        except InputError as error:
            if any(one.required and one.file.name == error.file for one in run.loose_objects):
                raise
            inputs.refusals += _every_fault(error, capture_files, options)
            return
        if options.gpu:
            mnemonics = run.codes.code_json(capture_files.code).code.mnemonics.values
            chosen_gpu(capture.gpu, options.gpu, capture.file, mnemonics)
        _unpack(capture_files, capture.form, options)
        problems = capture.problems
        has_every_se = not options.se or all(se in options.se for se in capture_files.streams)
        if has_every_se and not any(len(summary.wave_slots) for summary in capture.summaries):
            problems = [*problems, LocatedProblem("no_waves", _NO_WAVES, capture.file)]
        if capture_files.replay_pass is not None:
            capture = replace(capture, run=f"{capture.run}, pass {capture_files.replay_pass}")
        snapshot_folder = capture_files.code.folder if capture_files.code else None
        capture = replace(capture, problems=problems, snapshot_folder=snapshot_folder)
        inputs.captures += by_kernel(capture, run.metadata(capture_files, capture.host).library(), options.kernel)

    def _with_host(self, capture_files: CaptureFiles, run: Run) -> Capture:
        """Read a capture, joined with the dispatch of its number if the kernels agree. The number need not be an id."""
        namesakes = run.namesakes(capture_files)
        likely = namesakes[0] if len(namesakes) == 1 else None
        capture = self._read(capture_files, run.metadata(capture_files, likely))
        agreeing = [dispatch for dispatch in namesakes if is_launch_of(dispatch, capture)]
        host = agreeing[0] if len(agreeing) == 1 else None
        if host is not likely:
            capture = self._read(capture_files, run.metadata(capture_files, host))
        if namesakes and not host:
            problem = LocatedProblem("results_not_joined", _why_not_joined(namesakes, agreeing), run.results.file)
            return replace(capture, problems=[*capture.problems, problem])
        return capture

    def _read(self, capture_files: CaptureFiles, metadata: RunMetadata) -> Capture:
        """Read the form that the user asked for, else the decoded one if it is complete, else whichever there is."""
        options, decoded = self.options, INDEX in capture_files.folder
        if decoded and (
            not capture_files.streams
            or options.from_ == "decoded"
            or (not options.from_ and is_complete(capture_files, metadata.codes))
        ):
            capture = read_decoded(capture_files, metadata, options)
            if capture_files.streams and not options.from_:
                from gpu2perfetto.inputs.amd.raw.survey import completed

                return completed(capture, capture_files.streams)
            return capture
        from gpu2perfetto.inputs.amd.raw.capture import read_raw

        try:
            return read_raw(capture_files, metadata, options, self.workers, self.shared)
        except InputError:
            if options.from_ or not decoded:
                raise
        return read_decoded(capture_files, metadata, options)


def _why_not_joined(namesakes: list[Dispatch], agreeing: list[Dispatch]) -> str:
    first, loss = namesakes[0], "so the capture gets no grid or host time from it"
    if agreeing:
        return f"{len(agreeing)} dispatches have the id {first.id}, and nothing says which was traced, {loss}"
    return (
        f"its dispatch {first.id} ({shortened(first.kernel, _LONGEST_KERNEL)}) is not the kernel that was traced under "
        f"that number, {loss}; --selected-regions counts captures, not dispatches"
    )


def _every_fault(error: InputError, capture_files: CaptureFiles, options: Options) -> list[InputError]:
    """Return the error that refused a capture, and what is wrong with its other streams."""
    from gpu2perfetto.inputs.amd.sqtt.header import read_header

    errors = [error]
    for se, stream in sorted(capture_files.streams.items()):
        try:
            if se in options.se and stream.name != error.file:
                read_header(stream)
        except InputError as another:
            errors.append(another)
    return errors


def _unpack(capture_files: CaptureFiles, form: str, options: Options) -> None:
    """Unpack now what would be unpacked later, so that damaged compression is known before any output is made."""
    streams = (stream for se, stream in capture_files.streams.items() if se in options.se)
    for file in streams if form == "raw" else capture_files.folder.values():
        with suppress(InputError):  # its reader will say so
            if file.is_compressed:
                file.read(0)
