"""Users' text, on its way into a trace or onto a terminal."""

import re
from collections.abc import Sequence

import pycxxfilt

# The folders of each path in a chain such as `/a/b.h:3 -> /c/d.hip:9`. Folder names may hold spaces.
_CHAIN_FOLDERS = re.compile(r"(^| -> )(?:(?! -> ).)*[/\\]")
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.\w+)$", re.IGNORECASE)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LONGEST_SYMBOL = 16_384


def printable(text: str) -> str:
    """Text that encodes as UTF-8. A file name that is not UTF-8 arrives with lone surrogates."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def one_line(text: str) -> str:
    """Text that cannot move a terminal's cursor."""
    return text if text.isprintable() else _CONTROLS.sub(lambda control: repr(control[0])[1:-1], text)


def demangled(symbol: str) -> str:
    if not (symbol.startswith("_Z") and symbol.isascii() and symbol.isprintable() and len(symbol) < _LONGEST_SYMBOL):
        return symbol
    try:
        return pycxxfilt.demangle(symbol) or symbol
    except ValueError:
        return symbol


def base_names(chain: str) -> str:
    """A path, or a chain of source locations, with only file names and lines left."""
    return _CHAIN_FOLDERS.sub(r"\1", chain)


def is_archive_name(name: str) -> bool:
    return ARCHIVE_SUFFIX.search(name) is not None


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
