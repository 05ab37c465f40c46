"""Sets the figures of two reports side by side. Addresses move between builds, so nothing is matched by address."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from gpu2perfetto.reports.figures import Figures
from gpu2perfetto.reports.pages import Section
from gpu2perfetto.text import base_names, shortened

# From the most specific, which comes first among equal changes.
TITLES = {
    "source line": "Source lines, in cycles",
    "instruction": "Instructions, in cycles",
    "marker": "Marker scopes, in cycles",
    "loop": "Loops, in cycles an iteration",
    "class": "Classes, in cycles",
    "state": "States, in cycles",
    "pipe": "Pipes (modelled), in busy cycles",
    "summary": "Summary",
}
_OPERANDS = re.compile(
    r"^(?!s_wait)(\S+) .*"
)  # registers change with every build, but a wait's operands say what it is
LONGEST_NAME = 90


def compare(before: list[Figures], after: list[Figures]) -> Figures:
    """Kernels are paired by name. If just one on each side is left over, those two are a pair."""
    sides = [_by_kernel(before), _by_kernel(after)]
    only_a, only_b = ([name for name in own if name not in other] for own, other in (sides, sides[::-1]))
    pairs = [(name, name) for name in sides[0] if name in sides[1]]
    if len(only_a) == 1 == len(only_b):
        pairs.append((only_a.pop(), only_b.pop()))
    kernels = [_compare_kernel(a, b, sides[0][a], sides[1][b]) for a, b in pairs]
    kernels.sort(key=lambda kernel: -abs(kernel["changes"][0]["change"]) if kernel["changes"] else 0)
    return {"kernels": kernels, "only_in_a": only_a, "only_in_b": only_b}


def _by_kernel(reports: list[Figures]) -> dict[str, list[Figures]]:
    kernels = defaultdict(list)
    for report in reports:
        kernels[report["kernel"]].append(report)
    return kernels


def _compare_kernel(name_a: str, name_b: str, before: list[Figures], after: list[Figures]) -> Figures:
    """`changes` are the places in the code that changed, and `figures` everything; the largest change first."""
    lines = all(report["source_lines"] for report in (*before, *after))
    a, b = _means(before, lines), _means(after, lines)
    rows: list[Figures] = [
        {
            "section": key[0],
            "name": key[1],
            "a": a.get(key, 0),
            "b": b.get(key, 0),
            "change": round(b.get(key, 0) - a.get(key, 0), 2),
        }
        for key in {**a, **b}
        if key[0] != "summary" or (key in a and key in b)
    ]
    order = list(TITLES)
    rows.sort(key=lambda row: (-abs(row["change"]), order.index(row["section"])))
    changed = [row for row in rows if row["change"]]
    leading = [row for row in changed if row["section"] in ("source line", "instruction")]
    return {"kernel_a": name_a, "kernel_b": name_b, "changes": leading or changed, "figures": rows}


def _means(reports: list[Figures], lines: bool) -> dict[tuple[str, str], float]:
    """Over a kernel's dispatches."""
    sums: defaultdict[tuple[str, str], float] = defaultdict(int)
    for report in reports:
        for section, name, value in _figures(report, lines):
            sums[section, name] += value
    means = {key: round(value / len(reports), 2) for key, value in sums.items()}
    return {key: int(mean) if mean == int(mean) else mean for key, mean in means.items()}


def _figures(report: Figures, lines: bool) -> Iterator[tuple[str, str, float]]:
    """An instruction's cycles are its latency and the idle time before it."""
    totals = report["totals"]
    summary = {"cycles": report["cycles"], "waves": report["waves"], "traced waves": report["traced_waves"]}
    summary |= {"instructions": totals["hits"], "stalled cycles": totals["stall"], "exposed cycles": totals["exposed"]}
    summary |= {"waves on a SIMD": report["occupancy"]["mean"], **report["occupancy"]["resources"]}
    yield from (("summary", name, value) for name, value in summary.items())
    yield from (("state", row["state"], row["cycles"]) for row in report["states"])
    yield from (("class", row["category"], row["latency"] + row["idle"]) for row in report["classes"])
    yield from (("pipe", row["pipe"], row["cycles"]) for row in report["pipes"])
    yield from (("marker", row["name"], row["cycles"]) for row in report["markers"])
    for row in report["instructions"]:
        source, kind = base_names(row["source"] or "") * lines, _OPERANDS.sub(r"\1", row["text"] or "unknown")
        yield "instruction", f"{kind} at {source}" if source else kind, row["latency"] + row["idle"]
        if source:
            yield "source line", source, row["latency"] + row["idle"]
    seen: Counter[str] = Counter()
    for row in sorted(report["loops"], key=lambda row: (row["code_object"], row["pc"])):
        if row["count"] > row["entries"]:
            source = base_names(row["source"] or "") * lines
            seen[source] += 1
            yield "loop", f"loop {seen[source]} at {source}" if source else f"loop {seen[source]}", row["mean"]


def sections(comparison: Figures, top: int) -> list[Section]:
    result = []
    for kernel in comparison["kernels"]:
        names = dict.fromkeys(shortened(kernel[key], LONGEST_NAME) for key in ("kernel_a", "kernel_b"))
        result.append(Section(" against ".join(names), _findings(kernel), major=True))
        for section, title in TITLES.items():
            rows = [row for row in kernel["figures"] if row["section"] == section]
            rows = rows if section == "summary" else [row for row in rows if row["change"]][:top]
            result.append(Section(title, header=["A", "B", "change", "", "name"], rows=[_cells(row) for row in rows]))
    alone = [
        f"Only in {side.upper()}: {shortened(name, LONGEST_NAME)}"
        for side in "ab"
        for name in comparison[f"only_in_{side}"]
    ]
    return [*result, Section("Kernels with no partner", alone)]


def _findings(kernel: Figures) -> list[str]:
    if not kernel["changes"]:
        return ["No change."]
    summary = {row["name"]: row for row in kernel["figures"] if row["section"] == "summary"}
    first, cycles, traced = kernel["changes"][0], summary["cycles"], summary["traced waves"]
    sentences = [
        f"The largest change is the {first['section']} {first['name']}: {first['change']:+,} ({_ratio(first)}).",
        f"The waves span {cycles['b']:,} cycles in B and {cycles['a']:,} in A ({_ratio(cycles)}).",
    ]
    uneven = f"A has {traced['a']:,} traced waves and B {traced['b']:,}; cycles are sums over them."
    return sentences + [uneven] * bool(traced["change"])


def _ratio(row: Figures) -> str:
    return f"{row['change'] / row['a']:+.0%}" if row["a"] else "new" if row["b"] else "+0%"


def _cells(row: Figures) -> list[str]:
    return [f"{row['a']:,}", f"{row['b']:,}", f"{row['change']:+,}", _ratio(row), shortened(row["name"], LONGEST_NAME)]
