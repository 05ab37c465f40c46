"""The sections of a report."""

from gpu2perfetto.reports.figures import Figures
from gpu2perfetto.reports.findings import percent, where
from gpu2perfetto.reports.pages import Section, bar, sparkline
from gpu2perfetto.text import base_names, counted, shortened

LONGEST_TEXT, LONGEST_KERNEL = 60, 100
MOST_COVERED = 3
_SUMS = ("hits", "latency", "stall", "idle")
_SPREAD = ("min", "median", "mean", "max", "deviation")


def sections(report: Figures, top: int) -> list[Section]:
    totals = report["totals"]

    def stall_rows(key: str) -> list[list[str]]:
        return [
            [
                *_counts(row, _SUMS),
                percent(row["exposed"], row["stall"]),
                *_share(row["stall"], totals["stall"]),
                *_place(row),
            ]
            for row in report[key][:top]
            if row["stall"]
        ]

    stall_header = [*_SUMS, "exposed", "of stall", ""]
    return [
        Section(_title(report), report["findings"], major=True),
        Section(
            "Time by state",
            header=["state", "cycles", "share", ""],
            rows=[[row["state"], f"{row['cycles']:,}", *_share(row["share"], 1)] for row in report["states"]],
        ),
        Section(
            "Time by class",
            header=["class", *_SUMS, "of latency", ""],
            rows=[
                [r["category"], *_counts(r, _SUMS), *_share(r["latency"], totals["latency"])] for r in report["classes"]
            ],
        ),
        Section(
            "Instructions by stall",
            header=[*stall_header, "pc", "instruction", "source"],
            rows=stall_rows("instructions"),
        ),
        Section("Source lines by stall", header=[*stall_header, "source"], rows=stall_rows("source_lines")),
        _waits(report["waits"][:top]),
        Section(
            "Cycles in a loop iteration",
            header=["head", "iterations", "entries", *_SPREAD, "source"],
            rows=[
                [f"{row['pc']:#x}", *_counts(row, ("count", "entries", *_SPREAD)), base_names(row["source"] or "")]
                for row in sorted(report["loops"], key=lambda row: row["count"] == row["entries"])[:top]
            ],
        ),
        Section(
            "Pipe use (modelled)",
            header=["pipe", "busy cycles", "share", ""],
            rows=[[row["pipe"], f"{row['cycles']:,}", *_share(row["share"], 1)] for row in report["pipes"]],
        ),
        _occupancy(report["occupancy"]),
        Section(
            "Marker scopes",
            header=["scope", "count", "unfinished", "cycles", *_SPREAD],
            rows=[
                [row["name"], *_counts(row, ("count", "unfinished", "cycles", *_SPREAD))]
                for row in report["markers"][:top]
            ],
        ),
        Section("Problems", [problem["message"] for problem in report["problems"][:top]]),
    ]


def _title(report: Figures) -> str:
    dispatch = "" if report["dispatch"] is None else f"Dispatch {report['dispatch']}: "
    waves = f"{counted(report['waves'], 'wave')} ({report['traced_waves']:,} traced)"
    counts = f"{report['cycles']:,} cycles, {waves}, {counted(report['totals']['hits'], 'instruction')}"
    return f"{dispatch}{shortened(report['kernel'], LONGEST_KERNEL)} on {report['gpu']}, {counts}"


def _counts(row: Figures, keys: tuple[str, ...]) -> list[str]:
    return [f"{row[key]:,.0f}" for key in keys]


def _share(part: float, whole: float) -> list[str]:
    return [percent(part, whole), bar(part / whole if whole else 0)]


def _place(row: Figures) -> list[str]:
    instruction = [f"{row['pc']:#x}", shortened(row["text"] or "", LONGEST_TEXT)] if "pc" in row else []
    return [*instruction, base_names(row["source"] or "")]


def _waits(waits: list[Figures]) -> Section:
    rows = []
    for wait in waits:
        rows.append([*_counts(wait, ("hits", "stall")), percent(wait["exposed"], wait["stall"]), where(wait)])
        rows += [[f"{r['count']:,}", "", "", f"  for {where(r)}"] for r in wait["covers"][:MOST_COVERED]]
        rows += [["", "", "", f"  and {len(wait['covers']) - MOST_COVERED} more"]] * (
            len(wait["covers"]) > MOST_COVERED
        )
    return Section(
        "Waits by stall, and what they wait for", header=["hits", "stall", "exposed", "instruction"], rows=rows
    )


def _occupancy(occupancy: Figures) -> Section:
    sentences = (
        [f"Waves on a SIMD over time, up to {max(steps):.1f}: {sparkline(steps)}"]
        if (steps := occupancy["over_time"])
        else []
    )
    if occupancy["limited_by"]:
        sentences.append(
            "The kernel has " + ", ".join(f"{key} {value:,}" for key, value in occupancy["resources"].items()) + "."
        )
        sentences.append(
            "Waves allowed (modelled): " + ", ".join(f"{n} by {key}" for key, n in occupancy["limits"].items()) + "."
        )
    else:
        sentences.append("The limit is not known: that takes the chip's name, and the raw streams or a kernel trace.")
    return Section("Occupancy", sentences)
