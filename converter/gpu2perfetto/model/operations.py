"""Says what an instruction does, as far as the diagnosis cares, going by its mnemonic and operands."""

import re
from enum import IntEnum

import numpy as np

from gpu2perfetto.model.assembly import Statement, number_of
from gpu2perfetto.model.chips import Chip
from gpu2perfetto.model.reasons import REASON_NAMES, Reason
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.table import Ints


class Operation(IntEnum):
    """A kind of instruction. Those up to SMEM issue to a pipe; the others only take time."""

    MATRIX = 0
    VALU = 1
    SCALAR = 2  # with branches
    LDS = 3
    VMEM = 4
    SMEM = 5
    VMEM_WAIT = 6  # the three waits are as the text has them; what a wait covered can overrule that
    LDS_WAIT = 7
    SCALAR_WAIT = 8
    BARRIER = 9
    BARRIER_SIGNAL = 10
    MATRIX_NOP = 11  # s_nop, by the pipe whose hazard it covers
    VALU_NOP = 12
    SCALAR_NOP = 13
    ALU_WAIT = 14  # RDNA's waits for the result of arithmetic
    END = 15
    CONTROL = 16  # priorities, clauses, sleeps, messages and traps
    UNKNOWN_IMMEDIATE = 17  # a wait, a barrier or a no-op with no text
    NO_TEXT = 18


_REASONS = {
    Operation.MATRIX: Reason.MATRIX,
    Operation.VALU: Reason.VALU,
    Operation.SCALAR: Reason.SCALAR,
    Operation.LDS: Reason.LDS,
    Operation.VMEM: Reason.VMEM,
    Operation.SMEM: Reason.SCALAR,
    Operation.VMEM_WAIT: Reason.VMEM_WAIT,
    Operation.LDS_WAIT: Reason.LDS_WAIT,
    Operation.SCALAR_WAIT: Reason.SCALAR_WAIT,
    **dict.fromkeys((Operation.BARRIER, Operation.BARRIER_SIGNAL), Reason.BARRIER),
    **dict.fromkeys((Operation.MATRIX_NOP, Operation.VALU_NOP, Operation.SCALAR_NOP), Reason.NOP),
}
_BY_CATEGORY = {
    Category.SMEM: Operation.SMEM,
    Category.LDS: Operation.LDS,
    Category.VALU: Operation.VALU,
    Category.IMMED: Operation.UNKNOWN_IMMEDIATE,
    **dict.fromkeys((Category.SALU, Category.JUMP, Category.NEXT), Operation.SCALAR),
    **dict.fromkeys((Category.VMEM, Category.FLAT, Category.BVH), Operation.VMEM),
}
REASON_OF = np.array([_REASONS.get(operation, Reason.OTHER) for operation in Operation], np.uint8)
REASON_NAMES_OF = [REASON_NAMES[reason] for reason in REASON_OF]
OPERATION_OF_CATEGORY = np.array([_BY_CATEGORY.get(category, Operation.CONTROL) for category in Category], np.uint8)

WAIT_REASON = {Operation.VMEM: Reason.VMEM_WAIT, Operation.LDS: Reason.LDS_WAIT, Operation.SMEM: Reason.SCALAR_WAIT}
WAIT_REASON_OF = np.array([WAIT_REASON.get(operation, Reason.OTHER) for operation in Operation], np.uint8)

# The first that fits a mnemonic decides.
_PREFIXES = (
    (("v_mfma", "v_smfma", "v_wmma", "v_swmma"), Operation.MATRIX),
    (("v_",), Operation.VALU),
    (("ds_", "lds_"), Operation.LDS),
    (("global_", "buffer_", "tbuffer_", "flat_", "scratch_", "image_", "tensor_", "cluster_"), Operation.VMEM),
    (("s_load", "s_store", "s_buffer", "s_atomic", "s_scratch", "s_dcache", "s_mem", "s_prefetch"), Operation.SMEM),
    (("s_waitcnt_depctr", "s_wait_alu", "s_delay_alu"), Operation.ALU_WAIT),
    (("s_wait",), Operation.VMEM_WAIT),
    (("s_barrier_signal",), Operation.BARRIER_SIGNAL),
    (("s_barrier",), Operation.BARRIER),
    (("s_nop",), Operation.VALU_NOP),
    (("s_endpgm",), Operation.END),
    (("s_setprio", "s_clause", "s_sleep", "s_sendmsg", "s_trap", "s_ttrace", "s_wakeup", "exp"), Operation.CONTROL),
    (("s_",), Operation.SCALAR),
)
_VMEM_COUNTER = re.compile(r"(vm|vs|load|store|sample|bvh|tensor|async|x)cnt|idle")
_BYTES = re.compile(r"_(?:dword(?:x(\d+))?|[bfiu](\d+)|[su]?(byte|short)|format_(?:d16_)?([xyzw]+))(?:_|$)")
_TWO_ADDRESSES = re.compile(r"(read|write)2|_2addr")
_PLAIN_ACCESS = re.compile(r"\w+?_(?:load|store|read|write)")
_INTEGER = re.compile(r"[sv]_(?:add|sub|mul|mad|and|or|xor|lsh|ash)\w*_[iub](?:24|32|64)")
_CLUSTER_BARRIER = -3 % 2**16
MATRIX_HAZARD_REACH = 3  # the instructions after a matrix one in which a no-op is taken to wait for its result


def latencies_on(chip: Chip) -> Ints:
    """Give the cycles that each operation takes to be answered under light load. It is 0 for all but memory's."""
    latencies = np.zeros(len(Operation), np.int64)
    latencies[[Operation.VMEM, Operation.LDS, Operation.SMEM]] = chip.vmem_latency, chip.lds_latency, chip.smem_latency
    return latencies


def operation_of(mnemonic: str) -> Operation:
    """Classify a mnemonic. Every wait is a VMEM_WAIT and every no-op a VALU_NOP here, since those need more."""
    known = (operation for prefixes, operation in _PREFIXES if mnemonic.startswith(prefixes))
    return next(known, Operation.NO_TEXT)


def operation_of_wait(wait: Statement, uses_lds: bool) -> Operation:
    counters = " ".join([wait.mnemonic, *wait.modifiers])
    if _VMEM_COUNTER.search(counters):
        return Operation.VMEM_WAIT
    if "dscnt" in counters or ("lgkmcnt" in counters and uses_lds):
        return Operation.LDS_WAIT
    return Operation.SCALAR_WAIT if "kmcnt" in counters else Operation.CONTROL


def assign_hazards(operation: Ints) -> None:
    """Give each no-op in a column of operations to the pipe whose arithmetic comes just before it."""
    arithmetic = np.flatnonzero(operation <= Operation.SCALAR.value)
    nops = np.flatnonzero(operation == Operation.VALU_NOP.value)
    if not len(arithmetic) or not len(nops):
        return
    latest = np.searchsorted(arithmetic, nops) - 1
    before = operation[arithmetic[np.maximum(latest[:, None] - np.arange(MATRIX_HAZARD_REACH), 0)]]
    operation[nops[before[:, 0] == Operation.SCALAR]] = Operation.SCALAR_NOP
    operation[nops[(before == Operation.MATRIX).any(axis=1)]] = Operation.MATRIX_NOP


def is_store(mnemonic: str) -> bool:
    return "store" in mnemonic or "write" in mnemonic or "atomic" in mnemonic


def is_scratch(access: Statement) -> bool:
    """Whether a memory instruction reads or writes a lane's private memory, where spilled registers go.

    Where there is no scratch_ form, compilers spill through the buffer in s[0:3].
    """
    if access.mnemonic.startswith("buffer_"):
        return access.operands[1:3] == ["off", "s[0:3]"]
    return access.mnemonic.startswith("scratch_")


def scratch_words(access: Statement) -> range:
    """Find the words of private memory that a scratch instruction moves. There are none if a VGPR has the address."""
    if "off" not in access.operands[:2]:
        return range(0)
    offset = number_of(access.modifiers.get("offset", "0")) or 0
    return range(offset // 4, (offset + bytes_per_lane(access.mnemonic) + 3) // 4)


def has_wider_form(access: Statement) -> bool:
    """Whether an access could be wider. Atomics, permutes and loads straight into LDS hardly have such forms."""
    return bool(_PLAIN_ACCESS.match(access.mnemonic)) and not loads_into_lds(access)


def is_cluster_barrier(barrier: Statement) -> bool:
    """Whether a barrier's signal or wait is for all the workgroups of a cluster."""
    return any((number_of(operand) or 0) % 2**16 == _CLUSTER_BARRIER for operand in barrier.operands)


def is_integer_arithmetic(mnemonic: str) -> bool:
    return _INTEGER.match(mnemonic) is not None


def steers_lanes(scalar: Statement) -> bool:
    """Whether a scalar instruction sets the mask of active lanes, or branches on it."""
    return "exec" in scalar.mnemonic or any(operand.startswith("exec") for operand in scalar.operands)


def loads_into_lds(access: Statement) -> bool:
    """Whether a vector memory instruction copies straight into LDS."""
    return "_lds_" in access.mnemonic or "lds" in access.modifiers


def bytes_per_lane(mnemonic: str) -> int:
    """Count the bytes that a vector memory or LDS instruction moves for one lane. It is 0 if its name does not say."""
    size = _BYTES.search(mnemonic)
    if not size:
        return 0
    dwords, bits, narrow, channels = size.groups()
    if channels:
        return len(channels) * (2 if "_d16" in mnemonic else 4)
    width = int(bits) // 8 if bits else {"byte": 1, "short": 2}.get(narrow) or 4 * int(dwords or 1)
    return width * (2 if _TWO_ADDRESSES.search(mnemonic) else 1)
