"""What `info` lists."""

import json

from tests.harness import DEMO, run


def test_it_counts_only_the_chosen_ses():
    (whole,), (part,) = (json.loads(run("info", DEMO, "--json", *more).stdout) for more in ([], ["--se", 0]))
    assert (whole["ses"], part["ses"]) == ([0, 1], [0])
    assert 0 < part["waves"] < whole["waves"]
    assert run("info", DEMO, "--se", 0).stdout.splitlines()[2].split()[4] == "1"
