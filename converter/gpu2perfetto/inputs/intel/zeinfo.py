"""Reads from a program's `.zeinfo` how each of its kernels was finally compiled."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from gpu2perfetto.common import limits
from gpu2perfetto.inputs.files import File


class Zeinfo(NamedTuple):
    """The name of a `.zeinfo` file and its execution environments, which are none if it is missing or unusable."""

    file: str
    environments: dict[str, dict[str, str]]


def execution_environments(file: File) -> dict[str, dict[str, str]]:
    """Each kernel's execution environment, by the kernel's name. Values stay text."""
    names: dict[str | int, str] = {}
    environments: dict[str | int, dict[str, str]] = defaultdict(dict)
    try:
        for path, value in _scalars(file):
            match path:
                case ["kernels", kernel, "name"]:
                    names[kernel] = value
                case ["kernels", kernel, "execution_env", str(key)]:
                    environments[kernel][key] = value
    except yaml.YAMLError as error:
        raise file.error(f"is not usable YAML ({' '.join(str(error).split())})") from None
    if not environments:
        raise file.error("describes no kernel")
    return {name: environments[kernel] for kernel, name in names.items() if kernel in environments}


def _scalars(file: File) -> Iterator[tuple[list[str | int], str]]:
    """Each scalar with the keys and positions that lead to it.

    Going by events needs no recursion and expands no alias, which loading the document would.
    """
    path: list[str | int] = []
    awaits_key: list[bool | None] = []  # None in a sequence
    for event in yaml.parse(file.read(), yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            if len(path) >= limits.JSON_DEPTH:
                raise file.error(f"is nested deeper than the limit of {limits.JSON_DEPTH}")
            path.append(0)
            awaits_key.append(True if isinstance(event, yaml.MappingStartEvent) else None)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            path.pop()
            awaits_key.pop()
        elif isinstance(event, yaml.ScalarEvent) and path:
            if awaits_key[-1]:
                path[-1] = event.value
            else:
                yield path, event.value
        if path and awaits_key[-1] is None:
            path[-1] = int(path[-1]) + 1
        elif path:
            awaits_key[-1] = not awaits_key[-1]
