"""Describes the inputs that are not AMD thread traces."""

from typing import Any

from gpu2perfetto.model.inputs import Inputs


def describe_others(inputs: Inputs) -> list[dict[str, Any]]:
    return []


def tables(inputs: Inputs) -> list[tuple[str, list[str], list[list[str]]]]:
    return []


def found_others(inputs: Inputs) -> list[str]:
    return []
