"""The patterns of accesses to memory and LDS: narrow ones that could merge, and bank conflicts."""

import re
from collections.abc import Iterator

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.lds_conflicts import conflict_factors
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.assembly import Statement, number_of
from gpu2perfetto.model.operations import Operation, loads_into_lds
from gpu2perfetto.model.registers import EXEC, registers_of
from gpu2perfetto.model.table import Ints
from gpu2perfetto.reports.patterns.dataflow import Dataflow, Match
from gpu2perfetto.reports.wording import percent

WIDEST = 16  # bytes that one access moves for a lane
LEAST_MEASURED_CONFLICTS = 0.1  # a counter's share of conflicts below which it contradicts the model
_ISSUING = {
    Operation.LDS: (Activity.LDS_WORK, Activity.LDS_STALL),
    Operation.VMEM: (Activity.VMEM_WORK, Activity.VMEM_STALL),
}
_NARROW = re.compile(
    r"(ds|global|buffer|flat)_(load|store|read|write)_([biu](8|16|32|64)|[su]?(byte|short)|dword(x2)?)"
)
_TWO_ADDRESSES = ("ds_read2_", "ds_write2_", "ds_load_2addr_b", "ds_store_2addr_b")


def address_operands(access: Statement) -> list[str]:
    """Give the operands of a plain load or store, without its data."""
    is_store = "store" in access.mnemonic or "write" in access.mnemonic
    data = 1 if is_store and not access.mnemonic.startswith("buffer_") else 0
    return access.operands if loads_into_lds(access) else access.operands[:data] + access.operands[data + 1 :]


def narrow_accesses(flow: Dataflow) -> Iterator[Match]:
    """Match the accesses that one wider instruction could replace."""
    is_narrow = flow.code.mnemonics.map(lambda mnemonic: bool(_NARROW.fullmatch(mnemonic)), bool)[flow.rows]
    is_narrow &= ~flow.executed.scratch[: len(flow.rows)]
    for operation, memory in (Operation.LDS, "LDS"), (Operation.VMEM, "memory"):
        narrow = np.flatnonzero(is_narrow & (flow.operation == operation.value))
        if flow.is_costly(narrow, _ISSUING[operation]):
            entries = [entry for group in _groups(flow, narrow) for entry in _filling_a_span(flow, group)]
            yield Match(
                entries,
                _ISSUING[operation],
                f"Narrow accesses to {memory} could merge",
                f"{len(entries):,} narrow accesses to {memory} go to neighbouring addresses, where fewer and wider "
                "ones would move the same bytes.",
                f"Access them through a vector type of up to {WIDEST} bytes, if the base is aligned to its size.",
            )
    halves = [entry for entry in flow.entries_named(*_TWO_ADDRESSES).tolist() if _is_adjacent(flow.statement(entry))]
    yield Match(
        halves,
        _ISSUING[Operation.LDS],
        "LDS is accessed in two adjacent halves",
        f"In {counted(len(halves), 'instruction')}, the two addresses of an access to LDS are adjacent. The compiler "
        "splits an access so when it does not know that it is aligned.",
        "If the address is a multiple of the whole size in every lane, declare that alignment, with alignas or a "
        "vector type.",
    )


def _is_adjacent(access: Statement) -> bool:
    first, second = (number_of(access.modifiers.get(name, "0")) or 0 for name in ("offset0", "offset1"))
    return first % 2 == 0 and second == first + 1


def _groups(flow: Dataflow, narrow: Ints) -> Iterator[list[int]]:
    """Group the accesses of a block that differ only in data and offset, while address and lanes stay the same."""
    accesses = {entry: flow.statement(entry) for entry in narrow.tolist()}
    with_offsets = {access.mnemonic for access in accesses.values() if "offset" in access.modifiers}
    if not with_offsets:
        return
    stretch = flow.code.blocks.bounds.searchsorted(flow.rows, "right")
    stretch += np.cumsum(flow.operation == Operation.BARRIER.value)
    latest: dict[tuple[object, ...], list[int]] = {}
    for entry, access in accesses.items():
        if access.mnemonic not in with_offsets or loads_into_lds(access) or "idxen" in access.modifiers:
            continue
        address = address_operands(access)
        modifiers = [modifier for modifier in access.modifiers.items() if modifier[0] != "offset"]
        group = latest.setdefault((stretch[entry], access.mnemonic, *address, *modifiers), [])
        fixed = EXEC | registers_of(" ".join(address))
        if group and any(use.writes & fixed for use in flow.uses[flow.first_step[group[-1]] : flow.first_step[entry]]):
            yield group.copy()
            group.clear()
        group.append(entry)
    yield from latest.values()


def _filling_a_span(flow: Dataflow, group: list[int]) -> list[int]:
    """Find the accesses that, with another of the group, fill an aligned span of twice their width."""
    width = int(flow.code.bytes_per_lane[flow.rows[group[0]]])
    offsets = [number_of(flow.statement(entry).modifiers.get("offset", "0")) or 0 for entry in group]
    present = set(offsets)
    return [entry for entry, at in zip(group, offsets, strict=True) if at % width == 0 and at ^ width in present]


def lds_conflicts(flow: Dataflow) -> Iterator[Match]:
    """Match the reads of LDS that take longer than their bytes need, and the waits for them."""
    executed, activities = flow.executed, (*_ISSUING[Operation.LDS], Activity.LDS_WAIT)
    measured = executed.capture.measured.lds_conflict_share if executed.capture.measured else None
    if measured is not None and measured < LEAST_MEASURED_CONFLICTS:
        return
    title = "LDS reads probably have bank conflicts"
    advice = "Pad the rows or swizzle the addresses, so that the lanes of one access fall on different banks."
    if measured is None:
        lead, advice = "", f"{advice} Confirm the conflicts first, with the counter SQ_LDS_BANK_CONFLICT."
    else:
        title = "LDS reads have bank conflicts"
        lead = f"Counters measured that {percent(measured)} of the LDS's cycles go to bank conflicts. "
    factors = conflict_factors(executed.sums.lds_sampler.sample, flow.code, executed.on_chip.chips)
    for mnemonic, factor in factors.items():
        accesses = {entry for entry in flow.entries_named(mnemonic).tolist() if executed.name(entry) == mnemonic}
        waits = [wait for wait, covered in flow.awaited(Operation.LDS).items() if covered[0] in accesses]
        text = (
            f"{lead}By a model of LDS that is fitted to the waits, {mnemonic} takes about {factor:g} times as long as "
            "its bytes need, as it would with bank conflicts. The share is that of these reads and their waits."
        )
        yield Match([*accesses, *waits], activities, title, text, advice)
