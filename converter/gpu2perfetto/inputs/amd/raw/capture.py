"""Makes one capture of the streams of one dispatch."""

from collections.abc import Sequence
from functools import partial

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.amd.addresses import NULL_PC, CodeLoad, Pc, resolve
from gpu2perfetto.inputs.amd.catalogue import CaptureFiles
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.code.program import Sources
from gpu2perfetto.inputs.amd.consecutive import SharedRecords
from gpu2perfetto.inputs.amd.kernels import described_resources, kernel_at, with_launch
from gpu2perfetto.inputs.amd.markers.tables import MarkerTables
from gpu2perfetto.inputs.amd.raw.se_reader import RawSe, StreamContext, StreamSe
from gpu2perfetto.inputs.amd.raw.stitcher import Stitcher
from gpu2perfetto.inputs.amd.raw.survey import Addresses, StreamSurvey, launch_resources, survey
from gpu2perfetto.inputs.amd.run_metadata import RunMetadata
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture, Contents, Kernel, WaveFilter
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_reader import SeReader
from gpu2perfetto.model.table import distinct


def read_raw(
    capture_files: CaptureFiles, metadata: RunMetadata, options: Options, workers: Workers, shared: SharedRecords
) -> Capture:
    surveys, problems = _surveys(capture_files, options, workers)
    dialect = surveys[0].dialect
    code_json, library = metadata.codes.code_json(capture_files.code), metadata.library()
    loads = _Loads(surveys, metadata, library, code_json)
    entries = loads.pcs([(stream, stream.starts) for stream in surveys])
    if guessed := library.place_by_entries(entries, loads.pooled):
        loads.by_user += guessed
        entries = loads.pcs([(stream, stream.starts) for stream in surveys])
    kernel_of = {pc: number for number, pc in enumerate(dict.fromkeys([NULL_PC, *entries]))}
    only_name = (metadata.kernel_name or capture_files.kernel_name) if len(kernel_of) == 2 else ""
    kernels = [UNKNOWN_KERNEL, *(_kernel(pc, code_json, library, loads, only_name) for pc in list(kernel_of)[1:])]
    chips = (elf.target for pc in entries if (elf := library.get(pc.code_object)) and elf.target)
    gpu = metadata.gpu(next(chips, None), dialect.name)
    homes = [pc.code_object for pc in kernel_of]
    launched = next((stream.launches for stream in surveys if len(stream.launches["time"])), None)
    resources = launch_resources(launched, 0, gpu.name) if launched else {}

    def contents() -> Contents:
        sources = Sources(dialect.generation, gpu.name, library, code_json, loads.bases(), options.objdump)
        program = metadata.codes.program(loads.pcs([(stream, stream.targets) for stream in surveys]), sources)
        tables = MarkerTables(kernels, homes, library, code_json, (dialect.generation, gpu.name), options)
        context = StreamContext(program, kernels, kernel_of, gpu.name, tables)
        by_se = {stream.summary.se: stream for stream in surveys}

        def open_se(se: int, keep: WaveFilter) -> SeReader:
            reader = partial(StreamSe, by_se[se], loads.of(by_se[se]), context, keep)
            if len(set(kernels)) <= 2:
                return reader()
            records = shared.of(capture_files, se, lambda: reader().all_records())
            return RawSe(records, Stitcher(program, loads.of(by_se[se]), records.source), keep)

        return Contents(program.code, open_se, [*code_json.problems, *library.problems, *program.problems])

    return Capture(
        run=metadata.run,
        agent=capture_files.agent,
        dispatch=capture_files.dispatch,
        file=surveys[0].file.name,
        form="raw",
        generation=dialect.generation,
        gpu=gpu,
        kernels=kernels,
        summaries=[stream.summary for stream in surveys],
        contents=contents,
        counter_names=capture_files.counter_names(),
        realtime_hz=max(stream.realtime_hz for stream in surveys),
        resources=with_launch(metadata.resources | described_resources(kernels, homes, library), resources),
        host=metadata.host,
        problems=problems,
    )


def _surveys(
    capture_files: CaptureFiles, options: Options, workers: Workers
) -> tuple[list[StreamSurvey], list[LocatedProblem]]:
    """Survey the wanted streams, and the others only for the first wave's time, or for want of load addresses."""

    def attempt(se: int, file: File) -> StreamSurvey | InputError:
        try:
            return survey(file, se)
        except InputError as error:
            return error

    def of(ses: list[int]) -> dict[int, StreamSurvey | InputError]:
        return dict(
            zip(ses, workers.results(partial(attempt, se, capture_files.streams[se]) for se in ses), strict=True)
        )

    results = of([se for se in sorted(capture_files.streams) if se in options.se])
    if options.range or not any(isinstance(stream, StreamSurvey) and stream.loads for stream in results.values()):
        results |= of([se for se in sorted(capture_files.streams) if se not in results])
    surveys = [stream for _, stream in sorted(results.items()) if isinstance(stream, StreamSurvey)]
    for stream in surveys:
        if stream.dialect.name != surveys[0].dialect.name:
            cause = f"is from a {stream.dialect.name} GPU, unlike the other streams of its dispatch"
            results[stream.summary.se] = stream.file.error(cause)
    errors = {se: error for se, error in results.items() if isinstance(error, InputError)}
    if not surveys:
        raise next(iter(errors.values()))
    problems = [LocatedProblem("unusable_file", e.cause, e.file, se=se) for se, e in errors.items() if se in options.se]
    return [stream for stream in surveys if stream.summary.se not in errors], problems


class _Loads:
    """The load addresses of code: the user's, else the stream's own, another stream's, or the results file's."""

    def __init__(
        self, surveys: list[StreamSurvey], metadata: RunMetadata, library: Library, code_json: CodeJson
    ) -> None:
        announced = (load._replace(time=0) for stream in surveys for load in stream.loads)
        self.pooled = list(dict.fromkeys([*announced, *metadata.loads]))
        used = {load.code_object for load in self.pooled} | set(distinct(code_json.code.code_object).tolist())
        self.by_user = library.placed_by_user(used)

    def of(self, stream: StreamSurvey) -> Sequence[Sequence[CodeLoad]]:
        return self.by_user, stream.loads, self.pooled

    def pcs(self, addresses: list[tuple[StreamSurvey, Addresses]]) -> list[Pc]:
        pcs = {pc for stream, table in addresses for pc in resolve(table.address, table.time, self.of(stream))[0]}
        return sorted(pcs - {NULL_PC})

    def bases(self) -> dict[int, int]:
        return {load.code_object: load.base for load in (*self.pooled, *self.by_user)}


def _kernel(pc: Pc, code_json: CodeJson, library: Library, loads: _Loads, only_name: str) -> Kernel:
    absolute = Pc(0, pc.address + loads.bases().get(pc.code_object, 0))
    return kernel_at(pc, code_json, library, code_json.function_at(absolute) or only_name)
