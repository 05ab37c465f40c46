"""Makes a capture of a decoded folder."""

import os
import re
from dataclasses import replace

import numpy as np

from gpu2perfetto import limits
from gpu2perfetto.errors import InputError
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture, Contents, Kernel
from gpu2perfetto.model.engine import Waves
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints
from gpu2perfetto.options import Options
from gpu2perfetto.readers import jsonfile
from gpu2perfetto.readers.amd.addresses import NULL_PC, Pc
from gpu2perfetto.readers.amd.catalogue import CODE, INDEX, OCCUPANCY, Shot
from gpu2perfetto.readers.amd.code.library import Library
from gpu2perfetto.readers.amd.code.listing import Listing, read_listing
from gpu2perfetto.readers.amd.decoded.engine import Folder
from gpu2perfetto.readers.amd.decoded.index import read_index
from gpu2perfetto.readers.amd.decoded.occupancy import Occupancy, read_occupancy
from gpu2perfetto.readers.amd.engines import outline_of
from gpu2perfetto.readers.amd.kernels import described_resources, kernel_at, kernel_named
from gpu2perfetto.readers.amd.markers.tables import MarkerTables
from gpu2perfetto.readers.amd.surroundings import Surroundings
from gpu2perfetto.readers.files import File

REALTIME = "realtime.json"
ADDRESS_NAME = re.compile(r"(\d{1,18}) / 0x([0-9a-fA-F]{1,15})")
TAIL_BYTES = 16


def is_complete(shot: Shot) -> bool:
    """Whether every file is there and ends as JSON does, which is as much as can be told without reading them."""
    try:
        index = read_index(shot.folder[INDEX])
    except InputError:
        return False
    if not all(name in shot.folder and _ends_whole(shot.folder[name]) for name in [OCCUPANCY, CODE, *index.names()]):
        return False
    return not index.waves or len(read_listing(shot.code).code) > 0


def _ends_whole(file: File) -> bool:
    try:
        with file.path.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - TAIL_BYTES))
            return stream.read().rstrip(b" \t\r\n\0").endswith(b"}")
    except OSError:
        return False


def read_decoded(shot: Shot, around: Surroundings, options: Options) -> Capture:
    index_file = shot.folder[INDEX]
    index = read_index(index_file)
    if OCCUPANCY not in shot.folder:
        raise InputError(os.path.join(os.path.dirname(index_file.name), OCCUPANCY), "is missing, and lists the waves")
    occupancy = read_occupancy(shot.folder[OCCUPANCY])
    problems: list[Problem] = []
    realtime, realtime_hz = _realtime(shot.folder.get(REALTIME), problems)
    if occupancy.step > 1:
        cause = f"rounds times down to {occupancy.step} cycles; only waves of the traced CU have exact ones"
        problems.append(Problem("rounded_times", cause, shot.folder[OCCUPANCY].name))
    ids = sorted({0}.union(*(np.unique(waves.kernel).tolist() for waves in occupancy.waves.values())))
    listing, library = read_listing(shot.code), around.library()
    only_name = around.kernel_name if len(ids) == 2 else ""
    kernels, homes = zip(*(_kernel(n, occupancy, listing, library, only_name) for n in ids), strict=True)
    gpu = around.gpu(None, f"gfx{index.generation}")
    outlines = []
    for se in sorted({*occupancy.waves, *index.waves, *index.shaderdata, *index.other_simd}):
        launches = occupancy.of(se).launches
        pairs = realtime.get(se, np.empty((0, 2), np.int64))
        outlines.append(
            outline_of(se, occupancy.waves.get(se, Waves.empty()), launches[0].time if launches else None, pairs)
        )
    launch = next((launch for own in occupancy.happenings.values() for launch in own.launches), None)
    resources = {key: value for key, value in launch.facts.items() if isinstance(value, int)} if launch else {}

    def contents() -> Contents:
        listing, again = read_listing(shot.code), read_occupancy(shot.folder[OCCUPANCY])
        waves = {se: replace(own, kernel=np.searchsorted(ids, own.kernel)) for se, own in again.waves.items()}
        tables = MarkerTables(kernels, homes, library, listing, (index.generation, gpu.name), options)
        folder = Folder(shot.folder, index, replace(again, waves=waves), ids.index(0), listing, tables)
        return Contents(listing.code, folder.engine, [*listing.problems, *library.problems])

    return Capture(
        run=around.run,
        agent=shot.agent,
        dispatch=shot.dispatch,
        file=index_file.name,
        form="decoded",
        generation=index.generation,
        gpu=gpu,
        kernels=list(kernels),
        outlines=outlines,
        contents=contents,
        counter_names=shot.counter_names(),
        realtime_hz=realtime_hz,
        resources=around.resources | described_resources(kernels, homes, library) | resources,
        host=around.host,
        problems=problems,
    )


def _kernel(
    number: int, occupancy: Occupancy, listing: Listing, library: Library, only_name: str
) -> tuple[Kernel, int]:
    """The kernel, and the id of its code object, or 0."""
    name = occupancy.names.get(number, "")
    found = ADDRESS_NAME.fullmatch(name)
    entry = Pc(int(found[1]), int(found[2], 16)) if found else listing.labels.get(name, NULL_PC)
    entry = occupancy.entries.get(number, entry)
    if name and not found:
        return kernel_named(name), entry.code_object
    return (UNKNOWN_KERNEL if entry == NULL_PC else kernel_at(entry, listing, library, only_name)), entry.code_object


def _realtime(file: File | None, problems: list[Problem]) -> tuple[dict[int, Ints], int]:
    """The (cycle, tick) pairs of each SE, and the ticks in a second or 0."""
    if file is None:
        return {}, 0
    try:
        document = jsonfile.parse(file)
        with jsonfile.shaped(file, "the list of clock samples"):
            keys = [key for key in document if re.fullmatch(r"SE\d+", key)]
            pairs = {int(key[2:]): jsonfile.integer_rows(document[key], 2)[:, :2] for key in keys}
            for own in pairs.values():
                jsonfile.within(own[:, 0], 0, limits.CYCLE, "cycle")
                jsonfile.within(own[:, 1], 0, 2**62, "tick")
            return pairs, max(0, int((document.get("metadata") or {}).get("frequency") or 0))
    except InputError as error:
        problems.append(Problem("unusable_file", error.cause, error.file, partial=True))
        return {}, 0
