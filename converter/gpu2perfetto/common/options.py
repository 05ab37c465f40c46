"""The options of the commands, checked once. The keywords of the Python functions are the flags' names."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from gpu2perfetto.common.errors import UsageError
from gpu2perfetto.common.redaction import Redaction

DEFAULT_MAX_SLICES = 5_000_000
TRACK_KINDS = (
    "instructions",
    "states",
    "markers",
    "occupancy",
    "counters",
    "waits",
    "loops",
    "pipes",
    "hidden",
    "regions",
)
PART_FILTERS = ("se", "cu", "simd", "range")  # these leave a part of each dispatch
FILTERS = ("kernel", "dispatch", *PART_FILTERS)
PATH_OPTIONS = ("code_object", "objdump", "marker_names", "source_root")
_WHERE_ITEM = re.compile(r"(?:<.*?>(?![^<,]*>)|\([^)]*\)|[^,])+")  # a function's name can hold commas between brackets
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


@dataclass(frozen=True)
class Numbers:
    """A choice such as `0,4-7`. With no ranges, everything is chosen."""

    ranges: tuple[range, ...] = ()

    def __contains__(self, number: int | None) -> bool:
        return not self.ranges or (number is not None and any(number in span for span in self.ranges))

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __str__(self) -> str:
        return ",".join(f"{r.start}-{r.stop - 1}" if r.stop - r.start > 1 else str(r.start) for r in self.ranges)


@dataclass(frozen=True)
class CodeObjectOption:
    """A code object that the user names, with its load address if the stream has none."""

    path: Path
    address: int | None


@dataclass(frozen=True)
class Where:
    """One item of a region's WHERE, as it was written: the `lines` of a `file`, some `pcs`, or else a function."""

    text: str
    file: str | None = None
    lines: range | None = None
    pcs: range | None = None


@dataclass(frozen=True)
class RegionOption:
    """A region that the user names."""

    name: str
    where: tuple[Where, ...]


@dataclass(frozen=True)
class Options:
    """The checked values of all options. `keywords.py` has the forms in which they may be given."""

    from_: str | None = None
    code_object: tuple[CodeObjectOption, ...] = ()
    objdump: str | None = None
    gpu: str | None = None
    derive: tuple[str, ...] = ()  # each NAME=EXPRESSION
    region: tuple[RegionOption, ...] = ()
    source_root: tuple[Path, ...] = ()
    with_source: bool = False
    compression: str = "deflate"
    marker_names: Path | None = None
    numeric_markers: bool = False
    lane_addresses: bool = False
    plugin: tuple[str, ...] = ()
    sdk_payload: bool = False
    offset: int | None = None  # ns
    time: str | None = None
    tracks: frozenset[str] = frozenset(TRACK_KINDS)
    dispatch: Numbers = Numbers()
    se: Numbers = Numbers()
    cu: Numbers = Numbers()
    simd: Numbers = Numbers()
    kernel: re.Pattern[str] | None = None
    range: tuple[int | None, int | None] | None = None
    jobs: int = field(default_factory=lambda: _cores())
    max_size: int | None = None
    max_slices: int | None = None
    all: bool = False
    each: bool = False
    redact: bool = False
    strict: bool = False
    given: tuple[tuple[str, str], ...] = ()  # as the user wrote them, for the trace to state
    redaction: Redaction = field(default=Redaction(False), compare=False, repr=False)  # follows `redact`

    def __post_init__(self) -> None:
        if self.redaction.active != self.redact:
            object.__setattr__(self, "redaction", Redaction(self.redact))

    @property
    def filters(self) -> bool:
        return any((self.dispatch, self.se, self.cu, self.simd, self.kernel, self.range))

    @classmethod
    def parse(cls, keywords: dict[str, Any]) -> "Options":
        refuse_unknown(keywords, _PARSERS)
        # An iterator can be read only once, and each value is both parsed and written down.
        values = {name: list(value) if isinstance(value, Iterator) else value for name, value in keywords.items()}
        given = {name: value for name, value in values.items() if not _is_left_out(value)}
        parsed = {}
        for name, value in given.items():
            try:
                parsed[name] = _PARSERS[name](value)
            except (ValueError, TypeError, re.error) as error:
                raise UsageError(f"{flag_of(name)} {value}: {error}") from None
        if "all" in parsed and {"max_size", "max_slices"} & parsed.keys():
            raise UsageError("--all lifts the budgets, so it cannot go with --max-size or --max-slices")
        return cls(**parsed, given=tuple(pair for name in sorted(given) for pair in _written(name, given[name])))


def refuse_unknown(keywords: Iterable[str], known: Collection[str]) -> None:
    """Refuse a keyword that is no option, whatever its value: `stirct=False` is a mistake too."""
    for name in keywords:
        if name not in known:
            from difflib import get_close_matches

            guess = "".join(f" (did you mean {match!r}?)" for match in get_close_matches(name, known, 1))
            raise UsageError(f"there is no option {name!r}{guess}; there are {', '.join(sorted(known))}")


def flat_paths(paths: Iterable[object]) -> list[Path]:
    """Return the paths of a Python call, each given by itself or in a list."""
    flat = []
    for item in paths:
        for path in item if isinstance(item, Iterable) and not isinstance(item, str | bytes | os.PathLike) else [item]:
            if not isinstance(path, str | os.PathLike):
                raise UsageError(f"{path!r} is not a path; give strings, Path objects or lists of them")
            flat.append(Path(path))
    if not flat:
        raise UsageError("give at least one path")
    return flat


def _is_left_out(value: object) -> bool:
    """Tell whether a value leaves its option unset. It avoids `==`, which NumPy answers element by element."""
    is_numpy_false = getattr(value, "dtype", None) == "bool" and str(value) == "False"
    return value is None or value is False or is_numpy_false or (isinstance(value, tuple) and not value)


def _written(name: str, value: Any) -> list[tuple[str, str]]:
    if name in (*PATH_OPTIONS, "derive", "region"):
        return [(name, path) for path in _several(value)]
    if name == "range" and not isinstance(value, str):
        return [(name, ":".join("" if end is None else str(end) for end in value))]
    items = [getattr(value, "pattern", value)] if name == "kernel" else _items(value)
    return [(name, "" if value is True else ",".join(sorted(items) if isinstance(value, Set) else items))]


def flag_of(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _items(value: object) -> list[str]:
    parts = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [item.strip() for part in parts for item in str(part).split(",")]


def _several(value: Any) -> list[str]:
    return [os.fspath(part) for part in ([value] if isinstance(value, str | os.PathLike) else value)]


def _choice(*allowed: str) -> Callable[[object], object]:
    def check(value: object) -> object:
        if value not in allowed:
            raise ValueError(f"expected {' or '.join(allowed)}")
        return value

    return check


def _numbers(value: object) -> Numbers:
    spans = []
    for item in _items(value):
        match = re.fullmatch(r"(\d+)(?:-(\d+))?", item)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError("expected numbers and rising ranges, as in 0,4-7")
        spans.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return Numbers(tuple(spans))


def _cycles(value: Any) -> tuple[int | None, int | None]:
    ends = value.split(":") if isinstance(value, str) else list(value)
    if len(ends) != 2 or not all(end in ("", None) or re.fullmatch(r"\d[\d_]{0,17}", str(end)) for end in ends):
        raise ValueError("expected BEGIN:END in whole cycles; either may be left out")
    begin, end = (None if end in ("", None) else int(end) for end in ends)
    if end is not None and end <= (begin or 0):
        raise ValueError("the end must be after the begin")
    return begin, end


def _amount(value: object) -> int:
    match = re.fullmatch(r"(\d[\d_]*(?:\.\d+)?) ?([kmg]i?|)b?", str(value).lower())
    amount = round(float(match[1]) * _UNITS[match[2]]) if match else 0
    if amount < 1:
        raise ValueError("expected an amount above 0, as in 500k, 25MB or 1.5GiB")
    return amount


def _nanoseconds(value: object) -> int:
    match = re.fullmatch(r"([-+]?\d{1,19}(?:\.\d+)?) ?(ns|us|ms|s|)", str(value))
    if not match:
        raise ValueError("expected a time in ns, us, ms or s, as in -250us")
    return round(Decimal(match[1]) * {"": 1, "ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}[match[2]])


def _jobs(value: Any) -> int:
    if int(value) < 1:
        raise ValueError("expected 1 or more")
    return int(value)


def _tracks(value: object) -> frozenset[str]:
    """Parse --tracks. Names choose those kinds alone; `-name` takes one away from the default."""
    items = _items(value)
    chosen = set(TRACK_KINDS if items and items[0].startswith("-") else ())
    for item in items:
        kind = item.removeprefix("-")
        if kind not in (*TRACK_KINDS, "waves", "all"):
            raise ValueError(f"expected some of waves, {', '.join(TRACK_KINDS)}, all")
        kinds = set(TRACK_KINDS) if kind == "all" else {kind}
        chosen = chosen - kinds if item.startswith("-") else chosen | kinds
    return frozenset(chosen)


def _code_objects(value: object) -> tuple[CodeObjectOption, ...]:
    code_objects = []
    for item in _several(value):
        path, _, address = item.rpartition("@")
        if not path or os.path.exists(item):
            code_objects.append(CodeObjectOption(Path(item), None))
        elif re.fullmatch(r"0[xX][0-9a-fA-F]{1,15}|[1-9]\d{0,17}|0", address):
            code_objects.append(CodeObjectOption(Path(path), int(address, 0)))
        else:
            raise ValueError("expected FILE or FILE@ADDRESS, as in kernel.hsaco@0x7f2a10000000")
    return tuple(code_objects)


def _regions(value: object) -> tuple[RegionOption, ...]:
    """Parse --region. A name that is given twice gets both places."""
    places: dict[str, list[Where]] = {}
    for given in _several(value):
        name, _, where = map(str.strip, given.partition("="))
        items = [item.strip() for item in _WHERE_ITEM.findall(where)]
        if not (name and items and all(items)):
            raise ValueError("expected NAME=WHERE, as in softmax=attention.py:120-160")
        places.setdefault(name, []).extend(map(_where, items))
    return tuple(RegionOption(name, tuple(where)) for name, where in places.items())


def _where(text: str) -> Where:
    if pcs := re.fullmatch(r"0x([0-9a-f]{1,15})(?:-0x([0-9a-f]{1,15}))?", text, re.IGNORECASE):
        where = Where(text, pcs=range(int(pcs[1], 16), int(pcs[2] or pcs[1], 16) + 1))
    elif lines := re.fullmatch(r"(.+):([0-9]{1,9})(?:-([0-9]{1,9}))?", text):
        where = Where(text, lines[1], range(int(lines[2]), int(lines[3] or lines[2]) + 1))
    else:
        return Where(text)
    if not (where.pcs or where.lines):
        raise ValueError(f"the range {text} ends before it begins")
    return where


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "from_": _choice("decoded", "raw"),
    "code_object": _code_objects,
    "objdump": os.fspath,
    "gpu": str,
    "derive": lambda value: tuple(_several(value)),
    "region": _regions,
    "source_root": lambda value: tuple(map(Path, _several(value))),
    "with_source": bool,
    "compression": _choice("deflate", "zstd"),
    "marker_names": Path,
    "numeric_markers": bool,
    "lane_addresses": bool,
    "plugin": lambda value: tuple(_items(value)),
    "sdk_payload": bool,
    "offset": _nanoseconds,
    "time": _choice("cycles", "ns"),
    "tracks": _tracks,
    "dispatch": _numbers,
    "se": _numbers,
    "cu": _numbers,
    "simd": _numbers,
    "kernel": re.compile,
    "range": _cycles,
    "jobs": _jobs,
    "max_size": _amount,
    "max_slices": _amount,
    "all": bool,
    "each": bool,
    "redact": bool,
    "strict": bool,
}
