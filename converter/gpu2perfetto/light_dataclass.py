"""Dataclasses that cost little to define and to make.

Python compiles each method of a dataclass on import, which for a hundred frozen ones is a tenth of a short run.
"""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def light_dataclass(cls: type[T]) -> type[T]:
    """A dataclass with only a constructor. It is compared by identity, and only the type checker holds it frozen."""
    return dataclass(cls, eq=False, repr=False)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def light_value(cls: type[T]) -> type[T]:
    """The same, but compared, hashed and shown by its fields."""
    kind: Any = light_dataclass(cls)
    values = attrgetter(*(each.name for each in fields(kind) if each.compare))
    kind.__eq__ = lambda self, other: type(self) is type(other) and values(self) == values(other)
    kind.__hash__ = lambda self: hash(values(self))
    kind.__repr__ = lambda self: f"{cls.__name__}{values(self)!r}"
    return cls
