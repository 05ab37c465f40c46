from tests.harness import DEMO
from tests.model import parts


def test_llvm_gives_the_text_of_code_json():
    (disassembled, _), (listed, _) = (parts(path, se=0)[0] for path in (DEMO / "host", DEMO))
    assert [row[:3] for row in disassembled.code.rows] == [row[:3] for row in listed.code.rows] != []
