"""Makes the code of dispatches that run the same kernel once, so that they share all that is derived from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from gpu2perfetto.inputs.amd.addresses import Pc
from gpu2perfetto.inputs.amd.code.inline_frames import with_inline_frames
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.code.program import Program, Sources, build_program
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.problems import Problem


@dataclass(frozen=True)
class _Recipe:
    """A way to make something. Recipes with one key give the same."""

    key: tuple[Any, ...]
    make: Callable[[], Any] = field(compare=False)


@lru_cache(maxsize=16)
def _made(recipe: _Recipe) -> Any:
    return recipe.make()


def shared_code(code: Code, library: Library) -> Code:
    """A listing's code, with its inline frames."""
    key = code, *(library.files.get(number) for number in _code_objects(code))
    made: Code = _made(_Recipe(key, partial(with_inline_frames, code, library)))
    return made


@lru_cache(maxsize=16)
def _code_objects(code: Code) -> list[int]:
    return sorted({row.code_object for row in code.rows})


def shared_program(entries: list[Pc], sources: Sources) -> Program:
    """What `build_program` gives. The problems that it met in the code objects are added to the library's."""
    library, numbers = sources.library, sorted({pc.code_object for pc in entries})
    homes = tuple((library.get(number), sources.bases.get(number)) for number in numbers)
    key = tuple(entries), homes, sources.code_json.code, sources.generation, sources.target, sources.objdump

    def make() -> tuple[Program, list[Problem]]:
        before = len(library.problems)
        return build_program(entries, sources), library.problems[before:]

    made: tuple[Program, list[Problem]] = _made(_Recipe(key, make))
    library.problems += [problem for problem in made[1] if problem not in library.problems]
    return made[0]
