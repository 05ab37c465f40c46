"""Makes each distinct body of code of a job once, so that the dispatches of one kernel share one code model."""

from dataclasses import replace
from hashlib import blake2b
from typing import Any

import msgspec

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.addresses import Pc
from gpu2perfetto.inputs.amd.code.code_json import CodeDocument, CodeJson, parse_code
from gpu2perfetto.inputs.amd.code.inline_frames import with_inline_frames
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.code.program import Program, Sources, build_program
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.problems import LocatedProblem


class CodeStore:
    """The code of one job's captures. It lives as long as they do."""

    def __init__(self) -> None:
        self._by_file: dict[File | None, CodeJson] = {None: CodeJson()}
        self._by_digest: dict[bytes, CodeJson] = {}
        self._with_frames: dict[tuple[Any, ...], Code] = {}
        self._programs: dict[tuple[Any, ...], tuple[Program, list[LocatedProblem]]] = {}

    def code_json(self, file: File | None) -> CodeJson:
        """Read a code.json. An unusable one gives no code and a problem, since the waves stand without it."""
        if file is not None and file not in self._by_file:
            try:
                self._by_file[file] = self._read(file)
            except InputError as error:
                self._by_file[file] = CodeJson(problems=[LocatedProblem("code_unusable", error.cause, file.name)])
        return self._by_file[file]

    def _read(self, file: File) -> CodeJson:
        problems: list[LocatedProblem] = []
        document = jsonfile.load(file, problems, CodeDocument)
        with jsonfile.shaped(file, "the code listing"):
            if (digest := blake2b(msgspec.json.encode(document)).digest()) not in self._by_digest:
                self._by_digest[digest] = parse_code(document)
        if self._by_digest[digest].has_only_line_zero:
            cause = "gives line 0 for every source file, so there are no source lines; compile with -g"
            problems.append(LocatedProblem("no_source_lines", cause, file.name))
        return replace(self._by_digest[digest], problems=problems)

    def with_frames(self, code: Code, library: Library) -> Code:
        """Add the names of inlined functions to a code.json's code, where the library has them."""
        key = code, *(file for number, file in library.files.items() if len(code.pc[code.rows_of(number)]))
        if key not in self._with_frames:
            self._with_frames[key] = with_inline_frames(code, library)
        return self._with_frames[key]

    def program(self, entries: list[Pc], sources: Sources) -> Program:
        """Build the program of waves that entered code here. Its code objects' problems go to the library's."""
        library, numbers = sources.library, sorted({pc.code_object for pc in entries})
        homes = tuple((library.get(number), sources.bases.get(number)) for number in numbers)
        key = tuple(entries), homes, sources.code_json.code, sources.generation, sources.target
        if key not in self._programs:
            before = len(library.problems)
            self._programs[key] = build_program(entries, sources), library.problems[before:]
        program, problems = self._programs[key]
        library.problems += [problem for problem in problems if problem not in library.problems]
        return program
