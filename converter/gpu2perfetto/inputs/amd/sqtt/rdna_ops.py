"""What the op of an INST token means on gfx10, gfx11, gfx12 and mi400."""

from enum import IntEnum
from functools import cache

import numpy as np

from gpu2perfetto.inputs.amd.sqtt.rdna_tokens import NAMES
from gpu2perfetto.model.se_trace import Category
from gpu2perfetto.model.table import Ints

Action = IntEnum("Action", "UNKNOWN NOTHING ISSUE WAIT OTHER TRAP RETURN REPLAY SCALE", start=0)
# What a cycle count is multiplied by: D is the double-precision rate, R its derating, T the transcendental time.
Factor = IntEnum("Factor", "ONE D DR T", start=0)
Column = IntEnum("Column", "ACTION CATEGORY CYCLES FACTOR", start=0)

OP_COUNT = 512
INDIRECT_JUMP = 5
MI400_RANKED_OPS = range(10, 15)  # modulo 256: these count as recent vector work

# One column for each generation; `"` repeats the cell to its left. A cell is an action, or a category and its cycles:
# one count for all ops of the row, one for each, or `n..` for n and one more for each further op.
_OPS = """
0        | SALU 1            | "               | "              | "
1-2      | SMEM 1            | "               | "              | "
3        | JUMP 1            | "               | "              | "
4        | NEXT 1            | "               | "              | "
5        | SALU 1            | "               | "              | "
6        | trap              | "               | "              | "
7        | SALU 1            | "               | "              | "
8        | CONTEXT 1         | "               | "              | "
9        | MESSAGE 1         | "               | "              | "
10       | VALU 1            | "               | "              | "
11       | VALU 4            | "               | "              | VALU 1 T
12-15    | VALU 1,2,4,16 D   | VALU 1,2,4,16   | "              | "
16-17    | VALU 1 D          | VALU 1          | -              | VALU 32,8
18       | VALU 1            | "               | "              | "
19       | wait              | "               | "              | "
20-21    | nothing           | "               | "              | "
26-27    | -                 | -               | -              | FLAT 1..
28-32    | -                 | FLAT 2..        | "              | "
30-34    | FLAT 1..          | -               | -              | -
33-34    | -                 | VMEM 1..        | "              | "
35-40    | VMEM 1,1,2,3,4,5  | VMEM 1..        | "              | "
41       | LDS 1             | "               | "              | "
42-46    | LDS 1..           | "               | "              | "
47-48    | VMEM 1..          | "               | "              | "
49-54    | VMEM 1..          | "               | "              | "
55-66    | VMEM 1..          | "               | "              | "
68-71    | VMEM 1..          | "               | "              | "
72-78    | VMEM 2..          | "               | "              | "
79       | -                 | -               | -              | replay
80-84    | -                 | other LDS 1..   | "              | "
85-89    | -                 | other FLAT 2..  | "              | "
90-102   | -                 | other VMEM 1..  | -              | -
103-106  | BVH 8,9,11,12     | "               | "              | "
107      | -                 | -               | -              | nothing
110-111  | LDS 1             | "               | "              | "
112-113  | SALU 1            | "               | -              | -
114      | -                 | SALU 1          | "              | "
115-116  | -                 | VALU 1..        | "              | "
117      | return            | "               | "              | "
118      | -                 | LDS 6           | BVH 6          | -
119      | -                 | other LDS 6     | "              | "
120      | -                 | -               | other LDS 10   | "
121      | -                 | -               | BVH 10         | -
122      | -                 | -               | MESSAGE 1      | "
135-137  | -                 | -               | SALU 1         | "
138      | -                 | -               | MESSAGE 1      | "
140-143  | -                 | -               | VALU 8,16,32,64 | -
146      | -                 | -               | VALU 1 D       | -
147      | -                 | -               | VALU 1 DR      | -
150-151  | -                 | -               | SMEM 1         | "
152      | -                 | -               | SALU 3         | "
153      | -                 | -               | VALU 1         | "
155-156  | -                 | -               | SALU 2,5       | "
157-158  | -                 | -               | -              | VMEM 1
159-160  | -                 | -               | -              | VMEM 1..
161-163  | -                 | -               | -              | VMEM 2,3,5
165-166  | -                 | -               | -              | nothing
169      | -                 | -               | -              | VALU 1
170-171  | -                 | -               | -              | VMEM 1
172      | -                 | -               | -              | nothing
173      | -                 | -               | -              | LDS 1
174      | -                 | -               | -              | MESSAGE 1
175-182  | -                 | -               | -              | VALU 16,32,16,8,16,1,4,2
183      | -                 | -               | -              | scale
184      | -                 | -               | -              | VALU 4
187      | -                 | -               | -              | VALU 32
188-221  | -                 | -               | other VMEM 1.. | "
222-255  | -                 | -               | VMEM 1..       | "
256-511  | -                 | -               | -              | VMEM 35..
"""


@cache
def op_table(dialect: str) -> Ints:
    """Return one row for each op, with the columns of `Column`."""
    table = np.zeros((OP_COUNT, len(Column)), np.int64)
    for line in _OPS.strip().splitlines():
        ops, *cells = (cell.strip() for cell in line.split("|"))
        words = next(cell for cell in cells[NAMES.index(dialect) :: -1] if cell != '"').split()
        if words != ["-"]:
            first, _, last = ops.partition("-")
            _fill(table[int(first) : int(last or first) + 1], words)
    return table


def _fill(rows: Ints, words: list[str]) -> None:
    rows[:, Column.ACTION] = Action[words.pop(0).upper()] if words[0].islower() else Action.ISSUE
    if words:
        category, cycles, *factor = words
        rows[:, Column.CATEGORY] = Category[category]
        rows[:, Column.FACTOR] = Factor[factor[0]] if factor else Factor.ONE
        rising = cycles.endswith("..")
        rows[:, Column.CYCLES] = (
            int(cycles[:-2]) + np.arange(len(rows)) if rising else list(map(int, cycles.split(",")))
        )
