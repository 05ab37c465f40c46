"""The few sentences that a report leads with."""

from collections import Counter
from collections.abc import Iterator

from gpu2perfetto.reports.figures import Figures
from gpu2perfetto.text import base_names, counted

NOTABLE_SHARE = 0.05


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.0f}%" if whole else "-"


def where(row: Figures) -> str:
    source = f" ({base_names(row['source']).split(' -> ')[0]})" if row["source"] else ""
    return f"{row['text'] or 'the instruction'} at {row['pc']:#x}{source}"


def findings(report: Figures) -> list[str]:
    return [*_stalls(report), *_matrix(report), *_loop(report), *_occupancy(report)]


def _stalls(report: Figures) -> Iterator[str]:
    totals, states = report["totals"], {row["state"]: row["share"] for row in report["states"]}
    if not totals["hits"]:
        yield "No instruction was traced, so only the waves' lifetimes are known."
        return
    shares = f"wait for {states.get('WAIT', 0):.0%} of their time and are stalled for {states.get('STALL', 0):.0%}"
    exposed = f" No other wave on the SIMD issues in {percent(totals['exposed'], totals['stall'])} of those cycles."
    yield f"The traced waves {shares}.{exposed if totals['stall'] else ''}"
    worst = next(iter(report["instructions"]), None)
    if worst and worst["stall"]:
        wait = next(
            (w for w in report["waits"] if (w["code_object"], w["pc"]) == (worst["code_object"], worst["pc"])), None
        )
        behind = f" It waits for {covered_briefly(wait)}." if wait else ""
        yield (
            f"The largest stall is {where(worst)}: {percent(worst['stall'], totals['stall'])} of all stalled cycles, "
            f"{worst['stall'] / worst['hits']:,.0f} each time.{behind}"
        )
    line = next(iter(report["source_lines"]), None)
    if line and worst and line["source"] != worst["source"] and line["stall"]:
        share = percent(line["stall"], totals["stall"])
        yield f"The source line that stalls most is {base_names(line['source'])}, with {share} of the stalled cycles."


def covered_briefly(wait: Figures) -> str:
    """The kinds of instruction behind a wait, with how many of each it covers on average."""
    mnemonics: Counter[str] = Counter()
    for row in wait["covers"]:
        mnemonics[row["text"].partition(" ")[0]] += row["count"]
    return ", ".join(f"{round(count / wait['hits'], 1):g} x {name}" for name, count in mnemonics.most_common(3))


def _matrix(report: Figures) -> Iterator[str]:
    matrix, gaps = next((row for row in report["pipes"] if row["pipe"] == "matrix"), None), report["matrix_gaps"]
    if matrix:
        longest = f"; its longest gap is {gaps['max']:,} cycles" if gaps else ""
        yield f"The matrix unit is busy for {matrix['share']:.0%} of the time (modelled){longest}."


def _loop(report: Figures) -> Iterator[str]:
    loop = next((row for row in report["loops"] if row["count"] > row["entries"]), None)
    whole = report["totals"]["latency"] + report["totals"]["idle"]
    if loop and loop["cycles"] >= NOTABLE_SHARE * whole:
        source = f" ({base_names(loop['source'])})" if loop["source"] else ""
        yield (
            f"The loop at {loop['pc']:#x}{source} takes {percent(loop['cycles'], whole)} of the waves' time: "
            f"{loop['median']:,} cycles an iteration, from {loop['min']:,} to {loop['max']:,}."
        )


def _occupancy(report: Figures) -> Iterator[str]:
    occupancy = report["occupancy"]
    held = f"A SIMD holds {occupancy['mean']:.1f} waves on average, and at most {occupancy['peak']}"
    if not (resource := occupancy["limited_by"]):
        yield f"{held}."
    elif occupancy["peak"] < (limit := occupancy["limits"][resource]):
        yield f"{held}. It has room for {limit} (by {resource}, modelled), which the launch does not fill."
    else:
        yield f"{held}. It is limited by {resource} to {counted(limit, 'wave')} (modelled)."
