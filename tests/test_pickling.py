"""Results and errors reach another process, as they must on Dask or in a process pool."""

import pickle

import pytest

import gpu2perfetto
from gpu2perfetto.sql.result import QueryResult
from tests.harness import DEMO, FIXTURES


def copied(value):
    return pickle.loads(pickle.dumps(value))


def test_results_pickle(tmp_path):
    conversion = gpu2perfetto.convert(DEMO, output=tmp_path / "demo.pftrace")
    shown = [gpu2perfetto.report(DEMO), gpu2perfetto.report(conversion.output, redact=True)]
    shown += [gpu2perfetto.compare(DEMO, FIXTURES / "demo-prefetch"), QueryResult(("a",), ((1,),), ())]
    for result in (conversion, gpu2perfetto.info(DEMO), *shown):
        assert copied(result) == result
    assert [copied(result)._repr_html_() for result in shown] == [result._repr_html_() for result in shown]


@pytest.mark.parametrize("options", [{}, {"redact": True}, {"se": "x"}], ids=str)
def test_errors_pickle(options):
    with pytest.raises(gpu2perfetto.Gpu2PerfettoError) as raised:
        gpu2perfetto.report("secret/missing", **options)
    error = copied(raised.value)
    assert isinstance(error, gpu2perfetto.Gpu2PerfettoError) and str(error) == str(raised.value)
    assert (b"secret" in pickle.dumps(error)) == (not options)
