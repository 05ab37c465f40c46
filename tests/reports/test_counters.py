"""Hardware counters in the report, and --derive."""

import json

import numpy as np
import pytest

from gpu2perfetto.analysis.derived import users_counters, usual_ratios
from gpu2perfetto.common.errors import Gpu2PerfettoError, UsageError
from tests.harness import DEMO, DEMO_FOLDER
from tests.reports.profiles import profile_of_capture


def test_counters_are_summed_and_derived():
    names = json.loads((DEMO_FOLDER / "filenames.json").read_text())["counter_names"]
    samples = [row for path in DEMO_FOLDER.glob("*perfcounter.json") for row in json.loads(path.read_text())["data"]]
    totals = {name: sum(row[1 + column] for row in samples) for column, name in enumerate(names)}
    first, second = names[:2]
    derive = [f"mine = max({first}, -1) / ({second} + 0.5)", f"none={first}/0"]
    counters = {row.name: row.value for row in profile_of_capture(DEMO, derive=derive).counters}
    assert totals.items() <= counters.items()
    assert (counters["mine"], counters["none"]) == (totals[first] / (totals[second] + 0.5), None)


def test_a_usual_ratio_needs_all_its_operands():
    (ratio,) = usual_ratios(["SQ_WAIT_ANY", "SQ_WAVE_CYCLES", "SQ_ACTIVE_INST_VALU"])
    values = ratio.value({"SQ_WAIT_ANY": np.array([3, 0]), "SQ_WAVE_CYCLES": np.array([4, 0])})
    assert ratio.name == "Wave time in waits" and values[0] == 75 and np.isnan(values[1])


@pytest.mark.parametrize(
    "definition",
    [
        "A",
        "=A",
        "x=",
        "x=A+",
        "x=A**A",
        "x=A.real",
        "x=len(A)",
        "x='a'",
        "x=[A][0]",
        "x=A if A else 1",
        "x=1\0",
        "x=" + "9" * 400,
    ],
)
def test_only_arithmetic_is_taken(definition):
    with pytest.raises(UsageError, match="--derive"):
        users_counters([definition], ["A"])


def test_a_counter_that_was_not_collected_is_named():
    with pytest.raises(Gpu2PerfettoError, match="no counter B; there are: A"):
        users_counters(["x=A/B"], ["A"])
