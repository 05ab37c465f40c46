"""Which counters each instruction joins, and which it waits for, by its text. These are the rules of AMD's tools."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpu2perfetto.model.code import Code
from gpu2perfetto.model.table import Ints

# In the order in which one wait takes them.
Counter = IntEnum(
    "Counter", "vscnt vmcnt lgkmcnt kmcnt loadcnt storecnt samplecnt bvhcnt expcnt tensorcnt asynccnt dscnt", start=0
)
Role = IntEnum("Role", "NONE ORDERED UNORDERED TWICE FLAT_LOAD FLAT_STORE WAIT WAIT_FOR_ALL", start=0)
NO_LIMIT = -1

_VECTOR_MEMORY = ("global_", "scratch_", "buffer_", "tbuffer_")
_LIMIT = re.compile(r"(vmcnt|lgkmcnt)\((\d{1,5})\)")
_NUMBER = re.compile(r"0x[0-9a-fA-F]{1,8}|\d{1,8}")


class Rule(NamedTuple):
    """A memory instruction joins `counter`, and a flat one `second` too. A wait has limits, in the order taken."""

    role: Role = Role.NONE
    counter: int = 0
    second: int = 0
    limits: tuple[tuple[Counter, int], ...] = ()


MOST_LIMITS = 2


def rule_table(code: Code, generation: int) -> Ints:
    """A row for each of the code's: role, counter, second counter, and two pairs of a counter and its limit."""
    rules = [
        _wait(row.text, generation) if mnemonic.startswith("s_wait") else _memory(mnemonic, generation)
        for row, mnemonic in zip(code.rows, code.mnemonics, strict=True)
    ]
    distinct = {rule: number for number, rule in enumerate(dict.fromkeys([Rule(), *rules]))}
    padding = [(0, NO_LIMIT)] * MOST_LIMITS
    rows = [(*rule[:3], *np.ravel([*rule.limits, *padding][:MOST_LIMITS])) for rule in distinct]
    return np.array(rows, np.int64)[[distinct[rule] for rule in rules]].reshape(len(rules), -1 if rules else 7)


@lru_cache(maxsize=4096)
def _memory(mnemonic: str, generation: int) -> Rule:
    if generation >= 12:
        if "_prefetch_" in mnemonic:
            return Rule()
        if (special := _gfx12_special(mnemonic)) is not None:
            return Rule(Role.ORDERED, special)
    scalar, lds = (Counter.kmcnt, Counter.dscnt) if generation >= 12 else (Counter.lgkmcnt, Counter.lgkmcnt)
    load = Counter.loadcnt if generation >= 12 else Counter.vmcnt
    store = Counter.storecnt if generation >= 12 else Counter.vscnt if generation >= 10 else Counter.vmcnt
    stores = "store" in mnemonic
    if mnemonic.startswith(("s_load", "s_store")):
        return Rule(Role.UNORDERED, scalar)
    if mnemonic.startswith("s_sendmsg"):
        return Rule(Role.TWICE if mnemonic.startswith("s_sendmsg_rtn") else Role.ORDERED, scalar)
    if mnemonic.startswith("ds_"):
        return Rule(Role.ORDERED, lds)
    if mnemonic.startswith(_VECTOR_MEMORY):
        return Rule(Role.ORDERED, store if stores else load)
    if mnemonic.startswith("flat_"):
        return Rule(Role.FLAT_STORE if stores and generation >= 10 else Role.FLAT_LOAD, store if stores else load, lds)
    return Rule()


def _gfx12_special(mnemonic: str) -> Counter | None:
    if "_bvh" in mnemonic:
        return Counter.bvhcnt
    if mnemonic.startswith(("ds_param_load", "ds_direct_load")):
        return Counter.expcnt
    if mnemonic.startswith("global_wb"):
        return Counter.storecnt
    if mnemonic.startswith("tensor_"):
        return Counter.tensorcnt
    return Counter.asynccnt if mnemonic.startswith(("global_load_async_", "global_store_async_")) else None


@lru_cache(maxsize=4096)
def _wait(text: str, generation: int) -> Rule:
    mnemonic, _, operands = text.partition(" ")
    if generation >= 12:
        return _gfx12_wait(mnemonic, operands)
    limits = {Counter[name]: int(limit) for name, limit in _LIMIT.findall(operands)} if mnemonic == "s_waitcnt" else {}
    if (name := mnemonic.removeprefix("s_waitcnt_")) in ("vscnt", "vmcnt", "lgkmcnt"):
        limits = {Counter[name]: _number(operands)}  # AMD reads the register operand, so `null, N` counts as 0
    return Rule(Role.WAIT, limits=tuple(sorted(limits.items(), reverse=generation == 9)))


def _gfx12_wait(mnemonic: str, operands: str) -> Rule:
    if mnemonic == "s_wait_idle":
        return Rule(Role.WAIT_FOR_ALL)
    names = mnemonic.removeprefix("s_wait_").split("_")
    if len(names) > MOST_LIMITS or not all(name in Counter.__members__ for name in names):
        return Rule()
    # Of a pair of counters, AMD takes the first to be waited out, and the whole operand as the limit of the second.
    limits = [0] * (len(names) - 1) + [_number(operands)]
    return Rule(Role.WAIT, limits=tuple(zip((Counter[name] for name in names), limits, strict=True)))


def _number(operands: str) -> int:
    found = _NUMBER.match(operands.strip())
    return int(found[0], 16 if found[0].startswith("0x") else 10) if found else 0
