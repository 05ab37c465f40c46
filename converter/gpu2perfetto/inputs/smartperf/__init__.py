"""OpenHarmony SmartPerf: htrace containers, and the bare messages of its SDK."""

from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.wrappers import head_of
from gpu2perfetto.model.inputs import Inputs

MAGIC = b"OHOSPROF"
FTRACE_TEXT = b"# tracer"
PAYLOAD_STARTS = (b"\x0a", b"\x12", b"\x1a", b"\x22")  # the tags of MockData's fields
OTHER_SUFFIXES = {".json", ".pftrace", ".perfetto-trace"}  # these can begin with 0x0a too


def recognise(files: list[File], options: Options) -> list[File]:
    return [file for file in files if _is_smartperf(file, options)]


def read(files: list[File], options: Options, workers: Workers) -> Inputs:
    from gpu2perfetto.inputs.smartperf.captures import read_captures

    return read_captures(files, options)


def is_bare_payload(file: File, options: Options) -> bool:
    """Tell whether the user has named the file as an SDK message, which has no magic number."""
    claimed = options.sdk_payload and file.named and OTHER_SUFFIXES.isdisjoint(file.path.suffixes)
    return claimed and head_of(file).startswith(PAYLOAD_STARTS)


def _is_smartperf(file: File, options: Options) -> bool:
    head = head_of(file)
    if head.startswith(MAGIC) or file.basename.endswith(".htrace") or is_bare_payload(file, options):
        return True
    # SmartPerf opens this too, plain or packed, so its users will try it.
    return head.startswith(FTRACE_TEXT) and (file.named or file.origin != file.path)
