"""Which counters each instruction joins, and which it waits for, by its text. docs/hardware.md has the rules."""

from enum import IntEnum
from typing import NamedTuple

from gpu2perfetto.model.assembly import Statement, number_of

# In the order in which one wait takes them.
Counter = IntEnum(
    "Counter", "vscnt vmcnt lgkmcnt kmcnt loadcnt storecnt samplecnt bvhcnt expcnt tensorcnt asynccnt dscnt", start=0
)
Role = IntEnum("Role", "NONE ORDERED UNORDERED TWICE FLAT_LOAD FLAT_STORE WAIT WAIT_FOR_ALL", start=0)
NO_LIMIT = -1
MOST_LIMITS = 3
RULE_COLUMNS = 3 + 2 * MOST_LIMITS

_SCALAR_MEMORY = (
    "s_load", "s_store", "s_buffer_", "s_scratch_", "s_atomic_", "s_dcache_", "s_gl1_inv", "s_memtime", "s_memrealtime",
)  # fmt: skip
_VECTOR_MEMORY = ("global_", "scratch_", "buffer_", "tbuffer_", "image_", "cluster_")
_EXPORTS = ("exp", "lds_param_load", "lds_direct_load", "ds_param_load", "ds_direct_load")
_SAMPLES = ("image_sample", "image_gather", "image_get_lod", "image_msaa_load")
_PAIRED_LIMIT_BITS, _FIRST_LIMIT_SHIFT = 6, 8


class Rule(NamedTuple):
    """What one instruction does to the counters.

    A memory instruction joins `counter`, and a flat one `second` too. A wait has limits, in the order taken.
    """

    role: Role = Role.NONE
    counter: int = 0
    second: int = 0
    limits: tuple[tuple[Counter, int], ...] = ()

    @property
    def numbers(self) -> list[int]:
        """The rule for the replay: role, counter, second counter, and MOST_LIMITS pairs of counter and limit."""
        limits = [*self.limits, *[(0, NO_LIMIT)] * (MOST_LIMITS - len(self.limits))]
        return [*self[:3], *(value for limit in limits for value in limit)]


def rule_of(statement: Statement, generation: int) -> Rule:
    mnemonic = statement.mnemonic
    if mnemonic.startswith("s_wait"):
        return _wait(statement, generation)
    stores = "store" in mnemonic or ("_atomic" in mnemonic and not returns_old_value(statement))
    return _memory(mnemonic, stores, generation)


def returns_old_value(atomic: Statement) -> bool:
    """Tell whether an atomic asks for the value that it replaces. MI300 says so with sc0, and gfx12 with a hint."""
    return bool({"glc", "sc0"} & atomic.modifiers.keys()) or atomic.modifiers.get("th", "").endswith("_RETURN")


def _memory(mnemonic: str, stores: bool, generation: int) -> Rule:
    if "_prefetch" in mnemonic:
        return Rule()
    if mnemonic.startswith(_EXPORTS):
        return Rule(Role.ORDERED, Counter.expcnt)
    if generation >= 12 and (special := _gfx12_special(mnemonic)) is not None:
        return Rule(Role.ORDERED, special)
    scalar, lds = (Counter.kmcnt, Counter.dscnt) if generation >= 12 else (Counter.lgkmcnt, Counter.lgkmcnt)
    load = Counter.loadcnt if generation >= 12 else Counter.vmcnt
    store = Counter.storecnt if generation >= 12 else Counter.vscnt if generation >= 10 else Counter.vmcnt
    if mnemonic.startswith(_SCALAR_MEMORY):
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
    if mnemonic.startswith("image_bvh"):
        return Counter.bvhcnt
    if mnemonic.startswith(_SAMPLES):
        return Counter.samplecnt
    if mnemonic.startswith("global_wb"):
        return Counter.storecnt
    if mnemonic.startswith("tensor_"):
        return Counter.tensorcnt
    return Counter.asynccnt if "_async_" in mnemonic else None


def _wait(wait: Statement, generation: int) -> Rule:
    mnemonic, operands = wait.mnemonic, wait.operands or ["0"]
    if mnemonic == "s_wait_idle" or (mnemonic == "s_waitcnt" and generation >= 12):
        return Rule(Role.WAIT_FOR_ALL)
    if generation >= 12:
        return _gfx12_wait(mnemonic, _limit(operands[0]))
    named = wait.modifiers.items() if mnemonic == "s_waitcnt" else ()
    limits = {Counter[name]: _limit(limit) for name, limit in named if name in ("vmcnt", "lgkmcnt", "expcnt")}
    name = mnemonic.removeprefix("s_waitcnt_")
    # A register other than null is added to the limit, and the trace does not have its value.
    if name in Counter.__members__ and operands[:-1] in ([], ["null"]):
        limits = {Counter[name]: _limit(operands[-1])}
    # A flat instruction counts as covered by the first of its two counters, which on gfx9 is lgkmcnt.
    order = sorted(limits, key=lambda counter: (counter == Counter.expcnt, -counter if generation == 9 else counter))
    return Rule(Role.WAIT, limits=tuple((counter, limits[counter]) for counter in order))


def _gfx12_wait(mnemonic: str, operand: int) -> Rule:
    names = mnemonic.removeprefix("s_wait_").split("_")
    if len(names) > 2 or not all(name in Counter.__members__ for name in names):
        return Rule()
    paired = [part % 2**_PAIRED_LIMIT_BITS for part in (operand >> _FIRST_LIMIT_SHIFT, operand)]
    limits = paired if len(names) == 2 else [operand]
    return Rule(Role.WAIT, limits=tuple(zip((Counter[name] for name in names), limits, strict=True)))


def _limit(operand: str) -> int:
    return (number_of(operand) or 0) % 2**32
