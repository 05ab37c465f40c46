"""Computes figures from the hardware counters: the usual ratios, and the user's own from `--derive`.

An expression is parsed as Python, but never run. Only numbers, counters, + - * /, `min` and `max` have a meaning.
"""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from gpu2perfetto.common.errors import Gpu2PerfettoError, UsageError

LONGEST_EXPRESSION = 500
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": np.minimum, "max": np.maximum}

# SQ_BUSY_CU_CYCLES counts every fourth cycle of each SIMD, and so do the SQ_ACTIVE counters, but the matrix one all.
_USUAL_PERCENTAGES = {
    "LDS cycles in bank conflicts": "100 * SQ_LDS_BANK_CONFLICT / SQ_LDS_IDX_ACTIVE",
    "Matrix unit busy": "100 * SQ_VALU_MFMA_BUSY_CYCLES / (4 * SQ_BUSY_CU_CYCLES)",
    "VALU active": "100 * SQ_ACTIVE_INST_VALU / SQ_BUSY_CU_CYCLES",
    "LDS active": "100 * SQ_ACTIVE_INST_LDS / SQ_BUSY_CU_CYCLES",
    "Scalar active": "100 * SQ_ACTIVE_INST_SCA / SQ_BUSY_CU_CYCLES",
    "Wave time in waits": "100 * SQ_WAIT_ANY / SQ_WAVE_CYCLES",
}


@dataclass(frozen=True)
class Derived:
    """A named expression over the hardware counters in `operands`."""

    name: str
    expression: str
    operands: tuple[str, ...]
    unit: str | None = None

    @classmethod
    def of(cls, name: str, expression: str, unit: str | None = None) -> "Derived":
        operands: dict[str, float] = {}
        _evaluate(_parsed(expression), lambda counter: operands.setdefault(counter, 1.0))
        return cls(name, expression, tuple(operands), unit)

    def value(self, counters: Mapping[str, Any]) -> Any:
        """Compute it from numbers or from equally long arrays. It is NaN where it is not a finite number."""
        result = _evaluate(_parsed(self.expression), lambda counter: np.asarray(counters[counter], np.float64))
        return np.where(np.isfinite(result), result, np.nan)


def users_counters(definitions: Iterable[str], collected: Sequence[str]) -> list[Derived]:
    """Read the counters of `--derive`, each given as NAME=EXPRESSION, for a capture that has the `collected` ones."""
    counters = [_defined(definition) for definition in definitions]
    for counter in counters:
        if missing := [operand for operand in counter.operands if operand not in collected]:
            there = f"there are: {', '.join(collected)}" if collected else "record some with --att-perfcounters"
            raise Gpu2PerfettoError(f"--derive {counter.name}: the capture has no counter {missing[0]}; {there}")
    return counters


def usual_ratios(collected: Sequence[str]) -> list[Derived]:
    ratios = (Derived.of(name, expression, "%") for name, expression in _USUAL_PERCENTAGES.items() if collected)
    return [ratio for ratio in ratios if set(ratio.operands) <= set(collected)]


def _defined(definition: str) -> Derived:
    name, _, expression = (part.strip() for part in definition.partition("="))
    try:
        if not name or not 0 < len(expression) <= LONGEST_EXPRESSION:
            raise ValueError(f"expected NAME=EXPRESSION, of up to {LONGEST_EXPRESSION} characters")
        return Derived.of(name, expression)
    except (SyntaxError, ValueError, OverflowError, RecursionError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else error
        raise UsageError(f"--derive {definition}: {cause}; as in 'lds=100*SQ_INSTS_LDS/SQ_INSTS_VALU'") from None


def _parsed(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body


@np.errstate(all="ignore")
def _evaluate(node: ast.expr, counter: Callable[[str], Any]) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return float(number)
        case ast.Name(id=name):
            return counter(name)
        case ast.UnaryOp(op=operator, operand=operand) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](_evaluate(operand, counter))
        case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](_evaluate(left, counter), _evaluate(right, counter))
        case ast.Call(func=ast.Name(id=name), args=[_, _, *_] as arguments, keywords=[]) if name in _FUNCTIONS:
            return reduce(_FUNCTIONS[name], (_evaluate(argument, counter) for argument in arguments))
    raise ValueError(f"{ast.unparse(node)} is not arithmetic; there are numbers, counters, + - * /, min and max")
