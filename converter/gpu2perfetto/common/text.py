"""Users' text, on its way into a trace or onto a terminal."""

import re
import unicodedata
from collections.abc import Sequence

import pycxxfilt

# A folder's name can hold an arrow too, so only one that follows a line's number, or a `?` in its place, parts a chain.
_CHAIN_ARROW = re.compile(r"(:[0-9?]++(?: \(discriminator \d+\))?) -> ")
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.\w+)$", re.IGNORECASE)
_UNUSUAL = re.compile(r"[^ -~\t\n]")
_HIDDEN_CATEGORIES = ("Cc", "Cf", "Zl", "Zp")  # controls; format characters, such as U+202E; line and paragraph breaks
_LONGEST_SYMBOL = 16_384


def printable(text: str) -> str:
    """Return text that encodes as UTF-8. A file name that is not UTF-8 arrives with lone surrogates."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def visible(text: str) -> str:
    """Write as escapes the characters that steer a terminal, reorder text or hide in it, but for tabs and newlines."""
    return text if text.isprintable() else _UNUSUAL.sub(_escaped_if_hidden, text)


def _escaped_if_hidden(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1] if unicodedata.category(match[0]) in _HIDDEN_CATEGORIES else match[0]


def one_line(text: str) -> str:
    """Return `visible` text with its tabs and newlines as escapes too."""
    return visible(text).replace("\t", "\\t").replace("\n", "\\n")


def demangled(symbol: str) -> str:
    if not (symbol.startswith("_Z") and symbol.isascii() and symbol.isprintable() and len(symbol) < _LONGEST_SYMBOL):
        return symbol
    try:
        return pycxxfilt.demangle(symbol) or symbol
    except ValueError:
        return symbol


def chain_places(chain: str) -> list[str]:
    """Split a chain of source locations, such as `/a/b.h:3 -> /c/d.hip:9`."""
    if " -> " not in chain:
        return [chain]
    parts = _CHAIN_ARROW.split(chain)
    return [path + line for path, line in zip(parts[::2], [*parts[1::2], ""], strict=True)]


def base_names(chain: str) -> str:
    """Return a path, or a chain of source locations, with only file names and lines left."""
    return " -> ".join(map(base_name, chain_places(chain)))


def base_name(place: str) -> str:
    return place.rpartition("/")[2].rpartition("\\")[2]


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
