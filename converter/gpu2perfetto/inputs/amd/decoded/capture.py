"""Makes a capture of a decoded folder."""

import os
import re
from dataclasses import replace
from functools import partial

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.addresses import NULL_PC, Pc
from gpu2perfetto.inputs.amd.catalogue import CODE, INDEX, OCCUPANCY, CaptureFiles
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.code.store import CodeStore
from gpu2perfetto.inputs.amd.decoded.index import read_index
from gpu2perfetto.inputs.amd.decoded.number_rows import ColumnKind, RowFile
from gpu2perfetto.inputs.amd.decoded.occupancy import OccupancyFile, read_occupancy
from gpu2perfetto.inputs.amd.decoded.se_reader import BYTES_PER_INSTRUCTION, BYTES_PER_WORD, DecodedSe, Folder, size_of
from gpu2perfetto.inputs.amd.decoded.wave_files import lost_messages
from gpu2perfetto.inputs.amd.kernels import described_resources, kernel_at, kernel_named, with_launch
from gpu2perfetto.inputs.amd.markers.tables import MarkerTables
from gpu2perfetto.inputs.amd.run_metadata import RunMetadata
from gpu2perfetto.inputs.amd.se_records import summary_of
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture, Contents, Kernel
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_trace import Waves
from gpu2perfetto.model.table import Ints, distinct

_CLOCK_COLUMNS = ColumnKind("cycle", np.int64, 0, limits.CYCLE), ColumnKind("tick", np.int64, 0, 2**62)
REALTIME = "realtime.json"
ADDRESS_NAME = re.compile(r"(\d{1,18}) / 0x([0-9a-fA-F]{1,15})")
TAIL_BYTES = 16
MOST_HELD_BYTES = 2**14  # a larger list of waves is read again when its turn comes, since a run may have thousands


def is_complete(capture_files: CaptureFiles, codes: CodeStore) -> bool:
    """Tell whether every file is there and ends as JSON does, which is all that shows without reading them."""
    try:
        index = read_index(capture_files.folder[INDEX])
    except InputError:
        return False
    if not all(
        name in capture_files.folder and _ends_whole(capture_files.folder[name])
        for name in [OCCUPANCY, CODE, *index.names()]
    ):
        return False
    code_json = codes.code_json(capture_files.code)
    return not index.waves or (len(code_json.code) > 0 and not lost_messages(capture_files.folder, index, code_json))


def _ends_whole(file: File) -> bool:
    try:
        return file.tail(TAIL_BYTES).rstrip(b" \t\r\n\0").endswith(b"}")
    except InputError:
        return False


def read_decoded(capture_files: CaptureFiles, metadata: RunMetadata, options: Options) -> Capture:
    index_file = capture_files.folder[INDEX]
    index = read_index(index_file)
    if OCCUPANCY not in capture_files.folder:
        raise InputError(os.path.join(os.path.dirname(index_file.name), OCCUPANCY), "is missing, and lists the waves")
    occupancy = read_occupancy(capture_files.folder[OCCUPANCY])
    problems: list[LocatedProblem] = []
    realtime, realtime_hz = _realtime(capture_files.folder.get(REALTIME), problems)
    if occupancy.step > 1:
        cause = f"rounds times down to {occupancy.step} cycles; only waves of the traced CU have exact ones"
        problems.append(LocatedProblem("rounded_times", cause, capture_files.folder[OCCUPANCY].name))
    ids = sorted({0}.union(*(distinct(waves.kernel).tolist() for waves in occupancy.waves.values())))
    codes = metadata.codes
    code_json, library = codes.code_json(capture_files.code), metadata.library()
    only_name = metadata.kernel_name if len(ids) == 2 else ""
    kernels, homes = zip(*(_kernel(n, occupancy, code_json, library, only_name) for n in ids), strict=True)
    gpu = metadata.gpu(None, f"gfx{index.generation}")
    summaries = []
    # The occupancy file omits an SE that got no wave, but its idle CUs count in the launch.
    for se in sorted(
        {*occupancy.waves, *index.waves, *index.shaderdata, *index.other_simd, *realtime, *capture_files.streams}
    ):
        launches = occupancy.of(se).launches
        pairs = realtime.get(se, np.empty((0, 2), np.int64))
        summary = summary_of(se, occupancy.waves.get(se, Waves.empty()), launches[0].time if launches else None, pairs)
        wave_bytes = size_of(capture_files.folder, (file.name for file in index.waves.get(se, [])))
        words = size_of(capture_files.folder, index.shaderdata.get(se, [])) // BYTES_PER_WORD
        summaries.append(replace(summary, instructions=wave_bytes // BYTES_PER_INSTRUCTION, words=words))
    launch = next((launch for events in occupancy.se_events.values() for launch in events.launches), None)
    resources = {key: value for key, value in launch.args.items() if isinstance(value, int)} if launch else {}
    held = occupancy if capture_files.folder[OCCUPANCY].size <= MOST_HELD_BYTES else None

    def contents() -> Contents:
        again = held or read_occupancy(capture_files.folder[OCCUPANCY])
        waves = {
            se: replace(table, kernel=np.array(ids).searchsorted(table.kernel)) for se, table in again.waves.items()
        }
        tables = MarkerTables(kernels, homes, library, code_json, (index.generation, gpu.name), options)
        folder = Folder(capture_files.folder, index, replace(again, waves=waves), ids.index(0), code_json, tables)
        return Contents(
            codes.with_frames(code_json.code, library),
            partial(DecodedSe, folder),
            [*code_json.problems, *library.problems],
        )

    return Capture(
        run=metadata.run,
        agent=capture_files.agent,
        dispatch=capture_files.dispatch,
        file=index_file.name,
        form="decoded",
        generation=index.generation,
        gpu=gpu,
        kernels=list(kernels),
        summaries=summaries,
        contents=contents,
        counter_names=capture_files.counter_names(),
        realtime_hz=realtime_hz,
        resources=with_launch(metadata.resources | described_resources(kernels, homes, library), resources),
        host=metadata.host,
        problems=problems,
    )


def _kernel(
    number: int, occupancy: OccupancyFile, code_json: CodeJson, library: Library, only_name: str
) -> tuple[Kernel, int]:
    """Return the kernel, and the id of its code object, or 0."""
    name = occupancy.names.get(number, "")
    address = ADDRESS_NAME.fullmatch(name)
    entry = Pc(int(address[1]), int(address[2], 16)) if address else code_json.labels.get(name, NULL_PC)
    entry = occupancy.entries.get(number, entry)
    if name and not address:
        return kernel_named(name), entry.code_object
    return (UNKNOWN_KERNEL if entry == NULL_PC else kernel_at(entry, code_json, library, only_name)), entry.code_object


def _realtime(file: File | None, problems: list[LocatedProblem]) -> tuple[dict[int, Ints], int]:
    """Return the (cycle, tick) pairs of each SE, and the ticks in a second or 0."""
    if file is None:
        return {}, 0
    try:
        content = RowFile(file, lambda _: _CLOCK_COLUMNS)
        document = content.document
        with jsonfile.shaped(file, "the list of clock samples"):
            keys = [key for key in document if re.fullmatch(r"SE\d+", key)]
            pairs = {int(key[2:]): np.column_stack(content.columns(document[key], _CLOCK_COLUMNS)) for key in keys}
            return pairs, max(0, int((document.get("metadata") or {}).get("frequency") or 0))
    except InputError as error:
        problems.append(LocatedProblem("unusable_file", error.cause, error.file))
        return {}, 0
