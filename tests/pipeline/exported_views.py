"""Holds exported tables against the SQL views of a trace."""

from collections import Counter

from tests.contract.surface import columns_of, view_names

KEYS = {"att_instruction": ["id"], "att_wait": ["wait_id", "memory_id"], "att_cause": ["instruction_id"]}
INSTRUCTION = ("wave_id", "cycle", "pc", "duration")
BOTH_ENDS = ", ".join(f"{alias}.{column} as {alias}_{column}" for alias in "wm" for column in INSTRUCTION)
WAITS = f"""select {BOTH_ENDS}, counter
    from att_wait join att_instruction w on w.slice_id = wait_slice_id
    join att_instruction m on m.slice_id = memory_slice_id"""


def rows_of(table, columns):
    return list(zip(*(table[column].to_pylist() for column in columns), strict=True))


def exported_rows(tables, view):
    """Without the keys that only the tables have. A wait has its two instructions in their place."""
    columns = tables[view].column_names[len(KEYS.get(view, [])) :]
    return Counter(_waits(tables) if view == "att_wait" else rows_of(tables[view], columns))


def differences(tables, trace):
    """For each view that differs: some rows that only the table has, and some that only the view has."""
    assert sorted(tables) == sorted(view for view in view_names(trace) if view.startswith("att_"))
    unequal = {}
    for view, table in tables.items():
        columns = [column for column in columns_of(trace, f"select * from {view}") if not column.endswith("slice_id")]
        assert table.column_names == KEYS.get(view, []) + columns, view
        exported = exported_rows(tables, view)
        viewed = Counter(trace.rows(WAITS if view == "att_wait" else f"select {', '.join(columns)} from {view}"))
        if exported != viewed:
            unequal[view] = list(exported - viewed)[:3], list(viewed - exported)[:3]
    return unequal


def _waits(tables):
    instructions = {row[0]: row[1:] for row in rows_of(tables["att_instruction"], ("id", *INSTRUCTION))}
    assert len(instructions) == len(tables["att_instruction"])
    for wait, memory, counter in rows_of(tables["att_wait"], ("wait_id", "memory_id", "counter")):
        yield *instructions[wait], *instructions[memory], counter
