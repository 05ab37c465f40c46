"""The names and order of a Chrome trace's processes and threads, and what of its text is safe to pass on."""

import re
from collections.abc import Hashable
from typing import Any

from gpu2perfetto.model.compilations import Value

UNITRACE_PROCESS = re.compile(r"((?:RANK \d+ )?(?:DEVICE|HOST))<([^<>]+)>")
DEVICE_LABEL = re.compile(r"[CGX]PU(?: \d+)?")
NUMERALS = re.compile(r"(?:0x[0-9a-fA-F]++|\d++(?:\.\d++)?(?!\.)|[-\[\], ])*+")
SETTINGS = {
    "process_name": "name",
    "process_labels": "labels",
    "process_sort_index": "sort_index",
    "thread_name": "name",
    "thread_sort_index": "sort_index",
}


class Names:
    """Free text can hold a host, a user or a command line anywhere, so `redact` keeps only what is known to be safe."""

    def __init__(self, redact: bool, host: object) -> None:
        self.redact = redact
        self._hosts = {host} if isinstance(host, str) and host else set()
        self._settings: dict[tuple[Hashable, ...], Any] = {}

    def note(self, setting: str, pid: str, tid: str, arguments: dict[str, Any]) -> None:
        """Take in a metadata event."""
        if setting in SETTINGS and (value := arguments.get(SETTINGS[setting])) is not None:
            self._settings[(setting, pid, tid) if setting.startswith("thread") else (setting, pid)] = value
            if setting == "process_name" and (found := UNITRACE_PROCESS.search(str(value))):
                self._hosts.add(found[2])

    def process(self, pid: str, number: int) -> str:
        name, labels = (str(self._settings.get((key, pid), "")) for key in ("process_name", "process_labels"))
        if self.redact:
            name = found[1] if (found := UNITRACE_PROCESS.search(name)) else "Process"
            labels = labels if DEVICE_LABEL.fullmatch(labels) else ""
            pid = pid if _is_number(pid) else f"#{number}"
        return _titled(name or _noun("Process", pid), pid) + (f" ({labels})" if labels else "")

    def thread(self, pid: str, tid: str) -> str:
        name = str(self._settings.get(("thread_name", pid, tid), "")).strip()
        return self.text(name or _titled(_noun("Thread", tid), tid))

    def process_order(self, pid: str) -> tuple[float, int, str]:
        return _order(self._settings.get(("process_sort_index", pid)), pid)

    def thread_order(self, pid: str, tid: str) -> tuple[float, int, str]:
        return _order(self._settings.get(("thread_sort_index", pid, tid)), tid)

    def text(self, text: str) -> str:
        """A name, without the hosts that the file itself names."""
        for host in sorted(self._hosts, reverse=True) if self.redact else ():
            text = re.sub(rf"(?<![^\W_]){re.escape(host)}(?![^\W_])", "host", text) if host in text else text
        return text

    def allows(self, value: Value) -> bool:
        return not (self.redact and isinstance(value, str)) or bool(NUMERALS.fullmatch(str(value)))


def _is_number(text: str) -> bool:
    return text.removeprefix("-").isdecimal()


def _noun(noun: str, identifier: str) -> str:
    """An identifier that is text is name enough."""
    return noun if _is_number(identifier) or not identifier else ""


def _titled(name: str, number: str) -> str:
    return name if number in name.split() or name == number else f"{name} {number}".strip()


def _order(index: object, number: str) -> tuple[float, int, str]:
    return index if isinstance(index, int | float) else 0, len(number), number
