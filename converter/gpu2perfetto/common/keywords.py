"""The keywords of the Python functions, as a type checker sees them. `options.py` checks their values."""

import os
import re
from collections.abc import Iterable
from typing import Literal, SupportsIndex, TypeAlias, TypedDict

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
NumberChoice: TypeAlias = str | SupportsIndex | Iterable[str | SupportsIndex]  # as in "0,4-7", 3 or [0, 4]
Texts: TypeAlias = str | Iterable[str]


class ReadingKeywords(TypedDict, total=False):
    """The keywords that choose and read thread traces."""

    from_: Literal["decoded", "raw"] | None
    code_object: Paths | None
    objdump: str | os.PathLike[str] | None
    gpu: str | None
    derive: Texts | None
    region: Texts | None
    source_root: Paths | None
    marker_names: str | os.PathLike[str] | None
    numeric_markers: bool
    dispatch: NumberChoice | None
    kernel: str | re.Pattern[str] | None
    se: NumberChoice | None
    cu: NumberChoice | None
    simd: NumberChoice | None
    range: str | tuple[SupportsIndex | None, SupportsIndex | None] | None
    jobs: SupportsIndex | None
    strict: bool
    redact: bool


class InfoKeywords(ReadingKeywords, total=False):
    """The keywords that choose and read every kind of input."""

    plugin: Texts | None
    sdk_payload: bool


class CompareKeywords(ReadingKeywords, total=False):
    """The keywords that read thread traces and draw them in a trace."""

    time: Literal["cycles", "ns"] | None
    offset: str | SupportsIndex | None
    tracks: Texts | None
    lane_addresses: bool
    with_source: bool
    compression: Literal["deflate", "zstd"] | None
    max_size: str | SupportsIndex | None
    max_slices: str | SupportsIndex | None
    all: bool


class ConvertKeywords(InfoKeywords, CompareKeywords, total=False):
    """All the keywords."""

    each: bool
