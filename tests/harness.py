"""Converts, runs the command, and loads traces in the real trace_processor."""

import functools
import os
import subprocess
import sys
import zlib
from contextlib import ExitStack
from pathlib import Path

from click.testing import CliRunner
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace as Packets
from perfetto.trace_processor import TraceProcessor, TraceProcessorConfig
from perfetto.trace_processor.platform import PlatformDelegate

import gpu2perfetto
from gpu2perfetto.cli.commands import program
from gpu2perfetto.common.compat import zstd
from gpu2perfetto.sql import views

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
DEMO = FIXTURES / "demo"
DEMO_FOLDER = DEMO / "ui_output_agent_4711_dispatch_1"
WEB_ASSEMBLY = str(ROOT / "tools" / "trace_processor_shell")
SETTING = "GPU2PERFETTO_TRACE_PROCESSOR"

IMPORT_FAULTS = """select name, value from stats where value > 0 and (severity in ('error', 'data_loss')
    or name glob '*_errors' or name glob '*skipped*' or name = 'track_hierarchy_missing_uuid')"""


@functools.cache
def trace_processor():
    """The one that the setting names, else the perfetto package's download, else the pinned WebAssembly build."""
    if SETTING in os.environ:
        return os.environ[SETTING]
    try:
        path = PlatformDelegate().get_shell_path(None)
        subprocess.run([path, "--version"], check=True, capture_output=True, timeout=120)
    except Exception:
        path = WEB_ASSEMBLY
        subprocess.run([path, "--version"], check=True, capture_output=True)
    return path


def run(*arguments, cwd=None, env=None, **more):
    """Run the command. No input, however bad, may end in a traceback."""
    command = [sys.executable, "-m", "gpu2perfetto", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {}), **more)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def invoke(*arguments):
    """Run the command in this process, which is far quicker. An error that is no `Gpu2PerfettoError` is raised."""
    done = CliRunner().invoke(program, list(map(str, arguments)))
    if not isinstance(done.exception, gpu2perfetto.Gpu2PerfettoError | SystemExit | None):
        raise done.exception
    return done


def inflated(path):
    """The trace with each compressed packet replaced by what it holds."""
    return b"".join(map(_unpacked, Packets.FromString(path.read_bytes()).packet))


def _unpacked(packet):
    if packet.HasField("zstd_compressed_packets"):
        return zstd.decompress(packet.zstd_compressed_packets)
    if packet.HasField("compressed_packets"):
        return zlib.decompress(packet.compressed_packets)
    return Packets(packet=[packet]).SerializeToString()


def packets(path):
    return Packets.FromString(inflated(path)).packet


class Trace:
    def __init__(self, processor, path, result):
        self.processor, self.path, self.result = processor, path, result

    def rows(self, sql):
        return [tuple(vars(row).values()) for row in self.processor.query(sql)]

    def column(self, sql):
        return [value for (value,) in self.rows(sql)]

    def value(self, sql):
        (value,) = self.column(sql)
        return value


class Session(ExitStack):
    """The engines of some tests. Every trace that it loads is checked for import faults and endless slices."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.count = 0

    def convert(self, *paths, engine=None, **options):
        self.count += 1
        output = self.folder / f"{self.count}.pftrace"
        return self.load(output, gpu2perfetto.convert(*paths, output=output, **options), engine)

    def load(self, path, result=None, engine=None):
        if engine:
            subprocess.run([WEB_ASSEMBLY, "--version", "--engine", engine], check=True, capture_output=True)
        flags = ["--engine", engine] if engine else []
        config = TraceProcessorConfig(bin_path=WEB_ASSEMBLY if engine else trace_processor(), extra_flags=flags)
        processor = self.enter_context(TraceProcessor(trace=str(path), config=config))
        processor.query(views())
        trace = Trace(processor, path, result)
        assert trace.rows(IMPORT_FAULTS) == []
        assert trace.rows("select name from slice where dur < 0") == []
        return trace
