"""A dataclass that costs little to define and to make."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def light_dataclass(cls: type[T]) -> type[T]:
    """A dataclass with only a constructor. It is compared by identity, and only the type checker holds it frozen.

    Python compiles each method of a dataclass on import, which for a hundred frozen ones is a tenth of a short run.
    """
    return dataclass(cls, eq=False, repr=False)
