from typing import Any, Protocol, Self, TypeAlias, overload

from numpy.typing import NDArray

i64 = int
u64 = int
flag = bool
Address = object
Void: TypeAlias = Any

class Row:
    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> bytes: ...
    def __setitem__(self, index: int, value: int) -> None: ...
    def __add__(self, offset: int) -> Self: ...
    def __sub__(self, other: Self) -> int: ...

NarrowRow = Row
Bytes = Row

class _Integers(Protocol):
    @property
    def shape(self) -> tuple[Any, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: Any, /) -> int: ...
    def __setitem__(self, index: Any, value: Any, /) -> None: ...

I64s: TypeAlias = _Integers
I32s: TypeAlias = _Integers
U8s: TypeAlias = _Integers
I64Grid: TypeAlias = NDArray[Any]
Blob: TypeAlias = Any
