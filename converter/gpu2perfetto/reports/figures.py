"""A capture's totals as plain lists and dicts: the JSON form of a report, from which the other forms are made."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from gpu2perfetto.analysis.occupancy import wave_limits
from gpu2perfetto.analysis.sums import COLUMNS
from gpu2perfetto.analysis.totals import Totals
from gpu2perfetto.analysis.wait_rules import Counter
from gpu2perfetto.model.problems import merged
from gpu2perfetto.model.se_analysis import PIPE_NAMES
from gpu2perfetto.model.se_trace import Category, State
from gpu2perfetto.text import base_names

Figures: TypeAlias = dict[str, Any]
SUMS = (*COLUMNS, "exposed")


def figures_of(totals: Totals, redact: bool) -> Figures:
    capture, code = totals.loaded.capture, totals.loaded.code

    def place(row: int) -> Figures:
        own = code.rows[row]
        source = base_names(own.source) if redact else own.source
        return {"code_object": own.code_object, "pc": own.pc, "text": own.text or None, "source": source or None}

    by_row = totals.by_row.tolist()
    ran = np.flatnonzero(totals.by_row[:-1, 0]).tolist()
    instructions = _by("stall", [place(row) | _sums(by_row[row]) for row in ran])
    first, last, mean, steps = totals.occupancy()
    limits = wave_limits(capture)
    problems = [replace(p, file=p.file and os.path.basename(p.file)) if redact else p for p in merged(totals.problems)]
    return {
        "run": None if redact else capture.run,
        "agent": capture.agent,
        "dispatch": capture.dispatch,
        "gpu": capture.gpu.name,
        "kernel": capture.kernel,
        "cycles": last - first,
        "waves": totals.waves,
        "traced_waves": totals.traced_waves,
        "totals": _sums(totals.by_category.sum(axis=0).tolist()),
        "states": _shares([{"state": s.name, "cycles": int(totals.states[s])} for s in State if totals.states[s]]),
        "classes": _by(
            "latency",
            [
                {"category": c.name} | _sums(totals.by_category[c].tolist())
                for c in Category
                if totals.by_category[c, 0]
            ],
        ),
        "instructions": instructions,
        "source_lines": _source_lines(instructions),
        "waits": _waits(totals, place, by_row),
        "loops": _by(
            "cycles",
            [
                place(head) | {"entries": totals.loop_entries[head]} | own.figures()
                for head, own in sorted(totals.loops.items())
            ],
        ),
        "pipes": [
            {"pipe": name, "cycles": busy, "share": busy / max(totals.simd_cycles, 1)}
            for name, busy in zip(PIPE_NAMES, totals.busy.tolist(), strict=True)
            if busy
        ],
        "matrix_gaps": totals.matrix_gaps.figures() if totals.matrix_gaps.counts else None,
        "occupancy": {
            "mean": mean,
            "peak": totals.most_on_a_simd,
            "over_time": steps,
            "resources": capture.resources,
            "limits": limits,
            "limited_by": min(limits, key=limits.__getitem__) if len(limits) > 1 else None,
        },
        "markers": _by(
            "cycles",
            [
                {"name": n, "unfinished": totals.unfinished_scopes[n]} | own.figures()
                for n, own in sorted(totals.scopes.items())
            ],
        ),
        "problems": [{"kind": p.kind, "count": p.count, "se": p.se, "message": p.message} for p in problems],
    }


def _sums(values: list[int]) -> Figures:
    sums = dict(zip(COLUMNS, values, strict=True))
    return sums | {"exposed": sums["stall"] - sums["hidden"]}


def _by(key: str, rows: list[Figures]) -> list[Figures]:
    return sorted(rows, key=lambda row: -row[key])


def _shares(rows: list[Figures]) -> list[Figures]:
    total = sum(row["cycles"] for row in rows)
    return _by("cycles", [row | {"share": row["cycles"] / total} for row in rows])


def _source_lines(instructions: list[Figures]) -> list[Figures]:
    lines: defaultdict[str, list[Figures]] = defaultdict(list)
    for row in instructions:
        if row["source"]:
            lines[row["source"]].append(row)
    rows = [
        {"source": source} | {key: sum(row[key] for row in own) for key in SUMS}
        for source, own in sorted(lines.items())
    ]
    return _by("stall", rows)


def _waits(totals: Totals, place: Callable[[int], Figures], by_row: list[list[int]]) -> list[Figures]:
    covered: defaultdict[int, list[Figures]] = defaultdict(list)
    for (wait, memory, counter), count in sorted(totals.covered.items()):
        covered[wait].append(place(memory) | {"counter": Counter(counter).name, "count": count})
    return _by(
        "stall", [place(row) | _sums(by_row[row]) | {"covers": _by("count", own)} for row, own in covered.items()]
    )
