from fixtures.__main__ import write_all
from tests.harness import FIXTURES


def test_the_fixtures_are_what_their_builders_write(tmp_path):
    write_all(tmp_path)
    written = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert len(written) > 40
    assert [path for path in written if (tmp_path / path).read_bytes() != (FIXTURES / path).read_bytes()] == []
