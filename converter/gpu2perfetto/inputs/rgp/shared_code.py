"""What the captures of one run share: the programs of its pipelines, and the decoder of the latest file."""

from collections.abc import Callable
from functools import lru_cache

from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs.amd.addresses import Pc
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.code.program import Program, Sources, build_program
from gpu2perfetto.inputs.rgp.decoding import StreamDecoder
from gpu2perfetto.inputs.rgp.pipelines import Pipeline
from gpu2perfetto.inputs.rgp.streams import SurveyedStream


class SharedCode:
    """The programs of one run. Dispatches of one pipeline share theirs, even across files.

    Only the decoder of the latest file is kept here, so a file's memory is freed when its last capture is done.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.numbers: dict[bytes, int] = {}
        self.decoder: Callable[[tuple[SurveyedStream, ...]], StreamDecoder] = lru_cache(maxsize=1)(StreamDecoder)
        self._programs: dict[tuple[int, frozenset[Pc]], tuple[Program, Library]] = {}

    def program(self, entries: dict[int, Pipeline], generation: int, chip: str) -> tuple[Program, Library]:
        """`entries` has the pipeline of each address at which waves entered code."""
        with_code = {address: each for address, each in entries.items() if each.code}
        pcs = frozenset(Pc(each.load.code_object, address - each.load.base) for address, each in with_code.items())
        if (generation, pcs) not in self._programs:
            library = Library({each.load.code_object: each.code.file for each in entries.values() if each.code}, [])
            sources = Sources(generation, chip, library, CodeJson(), {}, self.options.objdump)
            self._programs[generation, pcs] = build_program(pcs, sources), library
        return self._programs[generation, pcs]
