"""A typed result as the lists and dicts of its JSON form."""

from dataclasses import is_dataclass
from typing import Any

from gpu2perfetto.common.columns import Columns

# These fields are for other commands to draw on, and would double the size of the JSON.
_LEFT_OUT = ("listing", "iteration_instructions", "iteration_matrix")


def as_json(value: Any) -> Any:
    if is_dataclass(value):
        return {name: as_json(field) for name, field in vars(value).items() if name not in _LEFT_OUT}
    if isinstance(value, tuple | list | Columns):
        return [as_json(item) for item in value]
    return value
