"""What --redact removes. This is the one policy, and it is applied where text leaves the program.

Folders, host names, the names of runs and of input files, source text and other tools' free text go. Kernel names,
instructions, and the names and lines of source files stay, since a bug report is of no use without them.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from gpu2perfetto.common.paths_in_text import without_folders
from gpu2perfetto.common.text import base_names, chain_places, printable

T = TypeVar("T")

# The part of a file's name that a profiler or a compiler chose. What stands before it is the user's, and often a host.
_STANDARD_NAME = re.compile(
    r"(?:\d+_shader_engine_\d+_\d+\.att|gfx[\w-]{1,20}?_code_object_id_\d+\.out|results\.(?:json|db)|kernel_trace\.csv"
    r"|agent_info\.csv|(?:filenames|code|occupancy|realtime|se\d+_sm\d+_sl\d+_wv\d+|se\d+_perfcounter)\.json"
    r"|OCL_asm[0-9a-f]{16}(?:_\d+)?(?:_simd\d+_entry_\d+\.stats\.json|\.zeinfo))(?:\.gz|\.zst)?\Z"
)
_SUFFIX = re.compile(r"\.(?:att|out|hsaco|co|json|csv|db|htrace|pftrace|zeinfo|rgp|zip|tar|tgz)(?:\.gz|\.zst)?\Z")
_PREFIXED_NAME = re.compile(r"""(?<![^\s"'(])[^\s"'(]+_[^\s"'(]+\.(?:att|out|json|db|csv)(?:\.gz|\.zst)?\b""")
_QUOTED_PATH = re.compile(r"""(?<= )(['"])((?:(?!\1(?: |$)).){1,4096})\1(?= |$)""")
_OPENING_NAME = re.compile(r"(?!--)(?:(?!: |; ).)*?(?:\.[A-Za-z]\w*+|[/\\](?:(?!: |; ).)*+)(?=: )")
_NUMBERED_NAME = re.compile(r"file \d+\S*")
_NAME_START = re.compile(r"""(?<![^\s"'(])\S""")
_ADDRESSED = re.compile(r"@(?:0[xX][0-9a-fA-F]+|\d+)\Z")
_NUMERALS = re.compile(r"(?:0x[0-9a-fA-F]++|\d++(?:\.\d++)?(?!\.)|[-\[\], ])*+")


class Redaction:
    """The policy of --redact, with the names that it has learned from one command's inputs.

    Unless it is `active`, every method gives back what it was given, so a caller need not ask.
    """

    def __init__(self, active: bool) -> None:
        self.active = active
        self._files: dict[str, str] = {}
        self._name_lengths: set[int] = set()
        self._numbered: Counter[str] = Counter()
        self._runs: dict[str, str] = {}
        self._hosts: set[str] = set()

    def learn_files(self, names: Iterable[str]) -> None:
        """Take note of input files and of the folders and archives that hold them, which messages may name."""
        for name in names if self.active else ():
            self.file(name)
            while (name := os.path.dirname(name)).strip("./\\") and name not in self._files:
                self._remember(name, "a folder")

    def learn_folders(self, names: Iterable[str]) -> None:
        """Take note of folders that the user names, which may hold no file."""
        for name in names if self.active else ():
            self._remember(name, "a folder")

    def learn_hosts(self, hosts: Iterable[str]) -> None:
        """Take note of host names that an input states, which then go from all text, with or without their domain."""
        for host in hosts if self.active else ():
            self._hosts |= {host, host if host[:1].isdigit() else host.partition(".")[0]} - {""}

    def text(self, text: str) -> str:
        """Redact any text, such as a kernel's name, a source location or a sentence."""
        if not self.active:
            return printable(text)
        text = without_folders(printable(text))
        for host in sorted(self._hosts, reverse=True):
            if host in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(host)}(?![^\W_])", "host", text)
        return text

    def message(self, message: str) -> str:
        """Redact a warning or an error, which may name input files."""
        if not self.active:
            return message
        lines = (self.text(self._without_files(line)) for line in message.split("\n"))
        return _PREFIXED_NAME.sub(lambda word: (_STANDARD_NAME.search(word[0]) or word)[0], "\n".join(lines))

    def file(self, name: str) -> str:
        """Redact an input file's name to the part that a tool chose, or else to a number, as in `file 2.json`."""
        if not self.active:
            return name
        if name not in self._files:
            standard, suffix = _STANDARD_NAME.search(name), _SUFFIX.search(name)
            self._remember(name, standard[0] if standard else self._next_file(suffix[0] if suffix else ""))
        return self._files[name]

    def run(self, name: str) -> str:
        """Redact the name of a run, which is a path."""
        return self._runs.setdefault(name, f"run {len(self._runs) + 1}") if self.active else name

    def option(self, name: str, value: str) -> str:
        """Redact the value of an option as the user wrote it."""
        if not self.active or name == "derive":
            return printable(value)
        if name == "source_root":
            return "a folder"
        if name == "code_object":
            path, address = _ADDRESSED.split(value)[0], _ADDRESSED.search(value)
            return self.file(os.path.normpath(path)) + (address[0] if address else "")
        return self.text(value if name == "kernel" else base_names(value))

    def keeps_free_text(self, text: str) -> bool:
        """Tell whether another tool's text may stay. It can hold a user or a command line, so only numbers do."""
        return not self.active or _NUMERALS.fullmatch(text) is not None

    @property
    def keeps_source_text(self) -> bool:
        return not self.active

    def tree(self, value: T) -> T:
        """Copy dataclasses, dicts, lists and tuples, nested in any way, with every string redacted.

        A field or key called `message`, `cause` or `file` is redacted as one. `source_text` becomes None, and so
        does `run` where it may. An `expression` is arithmetic, and stays.
        """
        if not self.active:
            return value
        folders = {os.path.dirname(place) for chain in _sources(value) for place in chain_places(chain)} - {""}
        relative = sorted((re.escape(folder + "/") for folder in folders if not os.path.isabs(folder)), reverse=True)
        return cast(T, _TreeCopier(self, re.compile(rf"(?<![\w/.])(?:{'|'.join(relative)})")).copy(value, "", True))

    def _remember(self, name: str, shown: str) -> None:
        self._files[name] = shown
        self._name_lengths.add(len(name))

    def _next_file(self, suffix: str) -> str:
        self._numbered[suffix] += 1
        return f"file {self._numbered[suffix]}{suffix}"

    def _without_files(self, line: str) -> str:
        if (opening := _OPENING_NAME.match(line)) and not _NUMBERED_NAME.fullmatch(opening[0]):
            self.file(opening[0])  # a message that an earlier command stored names files that this one has not seen
        lengths = sorted(self._name_lengths, reverse=True)
        parts, done = [], 0
        for start in (match.start() for match in _NAME_START.finditer(line)):
            if start >= done and (name := self._name_at(line, start, lengths)):
                parts += [line[done:start], self._files[name]]
                done = start + len(name)
        return _QUOTED_PATH.sub(self._quoted_file, "".join(parts) + line[done:])

    def _name_at(self, line: str, start: int, lengths: list[int]) -> str | None:
        """Find the file's name that starts here. A plain word counts only where a message puts names."""
        for length in lengths:
            name, after = line[start : start + length], line[start + length : start + length + 1]
            is_whole = name in self._files and not (after.isalnum() or after in ("/", "\\", "_", "-"))
            if is_whole and ((start == 0 and after == ":") or not name.isalpha()):
                return name
        return None

    def _quoted_file(self, quoted: re.Match[str]) -> str:
        return repr(self.file(quoted[2])) if base_names(quoted[2]) != quoted[2] else quoted[0]


class _TreeCopier:
    """Copies one tree. Where a sentence holds a relative path, only `source_folders` can tell where that begins."""

    def __init__(self, redaction: Redaction, source_folders: re.Pattern[str]) -> None:
        self._redaction, self._source_folders = redaction, source_folders

    def copy(self, value: Any, key: object, optional: bool) -> Any:
        if key == "source_text" or (key == "run" and optional):
            return None
        if isinstance(value, str):
            return self._string(value, key)
        if is_dataclass(value) and not isinstance(value, type):
            columns = (column for column in fields(value) if column.init)
            return replace(
                value, **{c.name: self.copy(getattr(value, c.name), c.name, c.type is not str) for c in columns}
            )
        if isinstance(value, Mapping):
            return {self.copy(name, "", True): self.copy(item, name, True) for name, item in value.items()}
        if isinstance(value, list | tuple):
            items = [self.copy(item, key, optional) for item in value]
            return getattr(value, "_make", type(value))(items)  # a named tuple takes its items through `_make`
        return value

    def _string(self, text: str, key: object) -> str:
        match key:
            case "expression":
                return text
            case "run":
                return self._redaction.run(text)
            case "file" | "files":
                return self._redaction.file(text)
            case "message" | "cause":
                return self._redaction.message(text)
            case "source" | "collapsed_source":
                return self._redaction.text(base_names(text))
        return self._redaction.text(self._source_folders.sub("", text) if "/" in text else text)


def _sources(value: Any, key: object = "") -> Iterator[str]:
    if isinstance(value, str):
        yield from [value] if key == "source" else []
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _sources(item, key)
    elif isinstance(value, Mapping) or is_dataclass(value):
        items = (
            value.items() if isinstance(value, Mapping) else ((c.name, getattr(value, c.name)) for c in fields(value))
        )
        for name, item in items:
            yield from _sources(item, name)
