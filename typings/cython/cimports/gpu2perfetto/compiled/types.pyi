from typing import Any, Self, TypeAlias

from numpy.typing import NDArray

i64 = int
u64 = int
flag = bool
Address = object
Void: TypeAlias = Any

class Row:
    def __getitem__(self, index: int) -> int: ...
    def __setitem__(self, index: int, value: int) -> None: ...
    def __add__(self, offset: int) -> Self: ...
    def __sub__(self, other: Self) -> int: ...

Bytes = Row

I64s: TypeAlias = NDArray[Any]
I32s: TypeAlias = NDArray[Any]
U8s: TypeAlias = NDArray[Any]
I64Grid: TypeAlias = NDArray[Any]
Blob: TypeAlias = Any
