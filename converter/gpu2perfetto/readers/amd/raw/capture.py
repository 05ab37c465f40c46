"""Makes one capture of the streams of one dispatch."""

from collections.abc import Sequence
from functools import partial

from gpu2perfetto.errors import InputError
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture, Contents, Kernel, WaveFilter
from gpu2perfetto.model.engine import Engine
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.options import Options
from gpu2perfetto.parallel import Workers
from gpu2perfetto.readers.amd.addresses import NULL_PC, Load, Pc, resolve
from gpu2perfetto.readers.amd.catalogue import Shot
from gpu2perfetto.readers.amd.code.library import Library
from gpu2perfetto.readers.amd.code.listing import Listing, read_listing
from gpu2perfetto.readers.amd.code.program import Sources, build_program
from gpu2perfetto.readers.amd.kernels import described_resources, kernel_at
from gpu2perfetto.readers.amd.markers.tables import MarkerTables
from gpu2perfetto.readers.amd.raw.engine import Context, read_engine
from gpu2perfetto.readers.amd.raw.survey import Addresses, Survey, launch_resources, survey
from gpu2perfetto.readers.amd.surroundings import Surroundings
from gpu2perfetto.readers.files import File


def read_raw(shot: Shot, around: Surroundings, options: Options, workers: Workers) -> Capture:
    surveys, problems = _surveys(shot, options, workers)
    dialect = surveys[0].dialect
    listing, library = read_listing(shot.code), around.library()
    loads = _Loads(surveys, around, library, listing)
    entries = loads.pcs([(found, found.starts) for found in surveys])
    if guessed := library.place_by_entries(entries, loads.pooled):
        loads.by_user += guessed
        entries = loads.pcs([(found, found.starts) for found in surveys])
    kernel_of = {pc: number for number, pc in enumerate(dict.fromkeys([NULL_PC, *entries]))}
    only_name = (around.kernel_name or shot.kernel_name) if len(kernel_of) == 2 else ""
    kernels = [UNKNOWN_KERNEL, *(_kernel(pc, listing, library, loads, only_name) for pc in list(kernel_of)[1:])]
    chips = (found.target for pc in entries if (found := library.get(pc.code_object)) and found.target)
    gpu = around.gpu(next(chips, None), dialect.name)
    homes = [pc.code_object for pc in kernel_of]
    launched = next((found.launches for found in surveys if len(found.launches["time"])), None)
    resources = launch_resources(launched, 0, dialect, gpu.name) if launched else {}

    def contents() -> Contents:
        listing = read_listing(shot.code)
        sources = Sources(dialect.generation, gpu.name, library, listing, loads.bases(), options.objdump)
        program = build_program(loads.pcs([(found, found.targets) for found in surveys]), sources)
        tables = MarkerTables(kernels, homes, library, listing, (dialect.generation, gpu.name), options)
        context = Context(program, kernels, kernel_of, gpu.name, tables)
        by_se = {found.outline.se: found for found in surveys}

        def engine(se: int, keep: WaveFilter) -> Engine:
            return read_engine(by_se[se].file, se, loads.of(by_se[se]), context, keep)

        return Contents(program.code, engine, [*listing.problems, *library.problems, *program.problems])

    return Capture(
        run=around.run,
        agent=shot.agent,
        dispatch=shot.dispatch,
        file=surveys[0].file.name,
        form="raw",
        generation=dialect.generation,
        gpu=gpu,
        kernels=kernels,
        outlines=[found.outline for found in surveys],
        contents=contents,
        counter_names=shot.counter_names(),
        realtime_hz=max(found.realtime_hz for found in surveys),
        resources=around.resources | described_resources(kernels, homes, library) | resources,
        host=around.host,
        problems=problems,
    )


def _surveys(shot: Shot, options: Options, workers: Workers) -> tuple[list[Survey], list[Problem]]:
    """Streams that the user did not ask for are read only for the first wave's time, or for want of load addresses."""

    def attempt(se: int, file: File) -> Survey | InputError:
        try:
            return survey(file, se)
        except InputError as error:
            return error

    def of(ses: list[int]) -> dict[int, Survey | InputError]:
        return dict(zip(ses, workers.results(partial(attempt, se, shot.streams[se]) for se in ses), strict=True))

    results = of([se for se in sorted(shot.streams) if se in options.se])
    if options.range or not any(isinstance(found, Survey) and found.loads for found in results.values()):
        results |= of([se for se in sorted(shot.streams) if se not in results])
    surveys = [found for _, found in sorted(results.items()) if isinstance(found, Survey)]
    for found in surveys:
        if found.dialect.name != surveys[0].dialect.name:
            cause = f"is from a {found.dialect.name} GPU, unlike the other streams of its dispatch"
            results[found.outline.se] = found.file.error(cause)
    errors = {se: error for se, error in results.items() if isinstance(error, InputError)}
    if not surveys:
        raise next(iter(errors.values()))
    problems = [
        Problem("unusable_file", e.cause, e.file, partial=True, se=se) for se, e in errors.items() if se in options.se
    ]
    return [found for found in surveys if found.outline.se not in errors], problems


class _Loads:
    """Where code is loaded: by the user's word, else by the stream's own packets, its fellows', or the results file."""

    def __init__(self, surveys: list[Survey], around: Surroundings, library: Library, listing: Listing) -> None:
        announced = (load._replace(time=0) for found in surveys for load in found.loads)
        self.pooled = list(dict.fromkeys([*announced, *around.loads]))
        used = {load.code_object for load in self.pooled} | {row.code_object for row in listing.code.rows}
        self.by_user = library.placed_by_user(used)

    def of(self, found: Survey) -> Sequence[Sequence[Load]]:
        return self.by_user, found.loads, self.pooled

    def pcs(self, addresses: list[tuple[Survey, Addresses]]) -> list[Pc]:
        pcs = {pc for found, own in addresses for pc in resolve(own.address, own.time, self.of(found))[0]}
        return sorted(pcs - {NULL_PC})

    def bases(self) -> dict[int, int]:
        return {load.code_object: load.base for load in (*self.pooled, *self.by_user)}


def _kernel(pc: Pc, listing: Listing, library: Library, loads: _Loads, only_name: str) -> Kernel:
    absolute = Pc(0, pc.address + loads.bases().get(pc.code_object, 0))
    return kernel_at(pc, listing, library, listing.function_at(absolute) or only_name)
