"""The fuzz target of the Chrome JSON scanner."""

from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.timelines.chrome import read_chrome
from gpu2perfetto.inputs.timelines.json_document import read_document

SMALL_BLOCK = 16


def chrome_json(file: File) -> None:
    """Also in small blocks, so that every kind of token is cut by the end of one."""
    whole, in_blocks = read_document(file), read_document(file, SMALL_BLOCK)
    assert (whole.kinds, whole.events.ts.tolist()) == (in_blocks.kinds, in_blocks.events.ts.tolist())
    read_chrome(file, None, Options())


def chrome_json_seeds() -> list[bytes]:
    return [
        rb'{"host_name":"h","traceEvents":[{"ph":"X","name":"a\c","ts":1.5,"dur":"2","args":{"a":[{"b":inf}],"n":-7}},'
        rb'{"ph":"s","id":"0x1","ts":2},{"ph":"i","ts":9,"bind_id":1,"flow_in":true},{"ph":"f","id":1,"ts":3}],"x":1}',
        rb'[{"ph":"B","name":"a","ts":1,"pid":"p"},{"ph":"E","ts":2,"pid":"p","args":{"a":"f("x")"}},7,'
        rb'{"ph":"b","id2":{"local":1},"ts":1e1},{"ph":"C","id":"k","ts":4,"args":{"v":0.5}},'
        rb'{"ph":"M","name":"process_name","args":{"name":"HOST<h>"}},{"ph":"X","name":"5" disk"},{}',
    ]
