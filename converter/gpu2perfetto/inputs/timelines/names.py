"""The names in a Chrome trace: those of its processes and threads with their order, and those of its kernels."""

import re
from collections.abc import Hashable
from typing import Any

from gpu2perfetto.inputs.timelines import ONETRACE
from gpu2perfetto.model.timelines import KernelLaunch, TimelineProcess

UNITRACE_PROCESS = re.compile(r"((?:RANK \d+ )?(?:DEVICE|HOST))<([^<>]+)>")
DEVICE_LABEL = re.compile(r"[CGX]PU(?: \d+)?")
SETTINGS = {
    "process_name": "name",
    "process_labels": "labels",
    "process_sort_index": "sort_index",
    "thread_name": "name",
    "thread_sort_index": "sort_index",
}
KERNEL_CATEGORIES = ("gpu_op", "kernel")
TILE = re.compile(r"Tile #\d+: ")
# `[SIMD32 {1568; 1; 1} {512; 1; 1}]`, anchored since C++ names have brackets too. An unknown width takes the opening
# bracket with it.
SHAPE = re.compile(r"(?:\[SIMD(?:(\d{1,3})|_ANY),?)? ?\{[\d;, ]{1,80}\},? ?\{[\d;, ]{1,80}\}\]\Z")
COPY = re.compile(r"zex?Command(?:List|Queue)|clEnqueue")
HOST_CALL = re.compile(r"(?:ze[lstx]?|cl)[A-Z]")  # onetrace has no categories to tell these by


class TrackNames:
    """What the metadata events of a trace say. `hosts` are the host names among it."""

    def __init__(self, host: object) -> None:
        self.hosts = {host} if isinstance(host, str) and host else set()
        self._settings: dict[tuple[Hashable, ...], Any] = {}

    def note(self, setting: str, pid: str, tid: str, arguments: dict[str, Any]) -> None:
        """Take in a metadata event."""
        if setting in SETTINGS and (value := arguments.get(SETTINGS[setting])) is not None:
            self._settings[(setting, pid, tid) if setting.startswith("thread") else (setting, pid)] = value
            if setting == "process_name" and (unitrace := UNITRACE_PROCESS.search(str(value))):
                self.hosts.add(unitrace[2])

    def process(self, pid: str, number: int) -> TimelineProcess:
        name, labels = (str(self._settings.get((key, pid), "")) for key in ("process_name", "process_labels"))
        role = unitrace[1] if (unitrace := UNITRACE_PROCESS.search(name)) else "Process"
        device = labels if DEVICE_LABEL.fullmatch(labels) else ""
        return TimelineProcess(
            _labelled(_titled(name or _noun("Process", pid), pid), labels),
            _labelled(_titled(role, pid if _is_number(pid) else f"#{number}"), device),
        )

    def thread(self, pid: str, tid: str) -> str:
        name = str(self._settings.get(("thread_name", pid, tid), "")).strip()
        return name or _titled(_noun("Thread", tid), tid)

    def process_order(self, pid: str) -> tuple[float, int, str]:
        return _order(self._settings.get(("process_sort_index", pid)), pid)

    def thread_order(self, pid: str, tid: str) -> tuple[float, int, str]:
        return _order(self._settings.get(("thread_sort_index", pid, tid)), tid)


def _is_number(text: str) -> bool:
    return text.removeprefix("-").isdecimal()


def _noun(noun: str, identifier: str) -> str:
    """Return the word to put before an identifier. One that is text needs none."""
    return noun if _is_number(identifier) or not identifier else ""


def _titled(name: str, number: str) -> str:
    return name if number in name.split() or name == number else f"{name} {number}".strip()


def _labelled(name: str, labels: str) -> str:
    return f"{name} ({labels})" if labels else name


def _order(index: object, number: str) -> tuple[float, int, str]:
    return index if isinstance(index, int | float) else 0, len(number), number


def kernel_launch(name: str, category: str, tool: str) -> KernelLaunch | None:
    if tile := TILE.match(name):
        name = name[tile.end() :]
    if shape := SHAPE.search(name):
        return KernelLaunch(name[: shape.start()], int(shape[1]) if shape[1] else None)
    if category in KERNEL_CATEGORIES:
        return None if COPY.match(name) else KernelLaunch(name, None)
    return KernelLaunch(name, None) if tool == ONETRACE and not HOST_CALL.match(name) else None
