"""Finds the paths in running text, and cuts them down to their file names.

A folder's name can hold spaces and any punctuation, so nothing marks where a path ends. In doubt, more is cut.
"""

import re
from itertools import pairwise

# How a path that is not relative begins: `/x`, `~/x`, `../x`, `C:\x`, `\\server` or `file://x`.
_ROOT = r"""(?<![^\s"'`(<\[{=,:;@])(?:~\w{0,32}|\.\.?|[A-Za-z]:|[a-z]{2,9}:/)?[/\\]{1,4}(?=[^\s/\\])"""
_SUFFIX = r"\.[A-Za-z]\w{0,15}+"
_LINE = r"(?::\d++|\(\d++\))"
# With no line after it, only such a suffix tells a file from a folder like `john.smith`.
_FILE_SUFFIX = (
    r"\.(?:[chs]|[ch]pp|[ch]xx|cc|hh|hip|cuh?|cl|inc|inl|asm|ll|mlir|tt?g?ir|pyx?|rs|f90|sh|comp|[gh]lsl|slang|spv"
    r"|o|so|co|hsaco|out|att|rgp|json|csv|db|txt|log|ya?ml|bin|pt|onnx|gguf|safetensors|zeinfo|htrace|pftrace"
    r"|zip|tar|tgz|gz|zst)(?!\.?[\w-])"
)
_ROOTED = re.compile(_ROOT)
# No path goes on past these: a source location with its chain's arrow, the name that opens a message, a line's end.
_BOUNDARY = re.compile(
    rf"(?P<root>{_ROOT})|{_SUFFIX}{_LINE}++(?![/\\])(?: -> )?|:[\d?]++ -> |{_FILE_SUFFIX}: |\n", re.IGNORECASE
)
_FILE_NAME = re.compile(
    rf"""\S*?(?:{_FILE_SUFFIX}|{_SUFFIX}{_LINE}|{_LINE}++(?![^\s)]))"""
    rf"""|[^"':]*?(?:{_SUFFIX}{_LINE}|{_FILE_SUFFIX}(?:["':]|\Z))""",
    re.IGNORECASE,
)
_FOLDER_NAME = re.compile(r""".*?(?=: |["'`](?!\w)|\n|(?: ->)?\s?\Z)""")
_RELATIVE = re.compile(rf"[^\s/\\][/\\]++(?:[^\s/\\]++[/\\]\S|(?=[^\s/\\])[^/\\]{{0,255}}?{_SUFFIX}(?!\w))")
_BEFORE_RELATIVE = re.compile(r""".*(?:[:;] |\((?:lambda|anonymous \w+|unnamed \w+) at |(?<![^\s(=])["'`])""")
_LAST_SEPARATOR = re.compile(r".*[^\s][/\\]+|[/\\]+")
_HOMES = ("/home", "/homes", "/users", "\\users")  # a name in one of these is a user's, even if it has a dot
LONGEST_NAME = 4096
FOLDER = "…"


def without_folders(text: str) -> str:
    """Return the text with only the file's name left of each path. A path that ends in a folder becomes an ellipsis."""
    if "/" not in text and "\\" not in text:
        return text
    cuts = [boundary.start() if boundary["root"] else boundary.end() for boundary in _BOUNDARY.finditer(text)]
    return "".join(_without_path(text[begin:end]) for begin, end in pairwise([0, *cuts, len(text)]))


def _without_path(piece: str) -> str:
    """A piece holds one path at most, and begins with it unless it is relative."""
    if _ROOTED.match(piece):
        last_part = _after_folders(piece)
        is_user = piece[: len(piece) - len(last_part)].rstrip("/\\").lower().endswith(_HOMES)
        return (
            last_part
            if _FILE_NAME.match(last_part[:LONGEST_NAME]) and not is_user
            else _FOLDER_NAME.sub(FOLDER, last_part, 1)
        )
    if not _RELATIVE.search(piece):
        return piece
    before = _BEFORE_RELATIVE.match(re.split(r"[/\\]", piece, maxsplit=1)[0])
    return (before[0] if before else "") + _after_folders(piece)


def _after_folders(piece: str) -> str:
    folders = _LAST_SEPARATOR.match(piece)
    return piece[folders.end() :] if folders else piece
