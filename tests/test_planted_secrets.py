"""Plants a secret in every place that text can come from, and finds none in any output under --redact."""

import json
import re
import shutil
import zipfile
from dataclasses import replace

import pytest
from pyarrow import parquet

import gpu2perfetto
from fixtures.builders import demo_kernel, intel, rgp, smartperf
from gpu2perfetto.common.compat import zstd
from tests.harness import DEMO, FIXTURES, inflated, run

SECRET = re.compile(rb"secret", re.IGNORECASE)
SOURCE_FOLDER = "/home/secret user/run=secret,lr=3/secret (copy)"
KERNEL = "matmul<(lambda at /home/secret user/k.hip:3:5)>"
RUN, RECORDING = "secret project", "secretapp.rgp"
READING = ["--source-root", "secret sources", "--marker-names", f"{RUN}/names.txt", "--from", "decoded"]
READING += [
    "--kernel",
    "matmul|/home/secret/x.hip",
    "--code-object",
    f"{RUN}/secrethost/secrethost_gfx942_code_object_id_1.out",
]
KERNEL_TRACE = f"""Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp
KERNEL_DISPATCH,Agent 2,1,1,"{KERNEL}",5000,60000
KERNEL_DISPATCH,Agent 2,1,2,"other_{KERNEL}",70000,60000
KERNEL_DISPATCH,Agent 2,1,3,"third_{KERNEL}",70000,80000
"""


def plant_capture(folder):
    """In folders, file names, source paths and text, the kernel's and a marker's name, and whatever a warning names."""
    shutil.copytree(DEMO, folder)
    host = (folder / "host").rename(folder / "secrethost")
    for file in list(host.iterdir()):
        file.rename(host / file.name.replace("100_", "secrethost_"))
    (decoded,) = folder.glob("ui_*")
    for file in (decoded / "code.json", decoded / "occupancy.json"):
        text = file.read_text().replace(
            "/src/demo/tiled_matmul.hip:6", "my secret/inner.h:2 -> /src/demo/tiled_matmul.hip:6"
        )
        text = text.replace("/src/demo", SOURCE_FOLDER).replace(demo_kernel.SYMBOL, KERNEL)
        file.write_text(text.replace('"epilogue"', r'"C:\\secret dir\\epilogue.cpp:9"'))
    (decoded / "snapshots.json").write_text(json.dumps({"my secret": {"inner.h": "source_0_inner.h"}}))
    (decoded / "source_0_inner.h").write_text("// secret\n" * 9)
    (decoded / "se0_sm0_sl0_wv0.json").write_text("{")
    (host / "secrethost_kernel_trace.csv").write_text(KERNEL_TRACE)
    (host / "secrethost_results.json").write_text('{"rocprofiler-sdk-tool": [')
    (host / "secrethost_4711_shader_engine_0_9.att").write_bytes(b"no stream")
    (folder / "secrethost.att").symlink_to("/secret/nowhere")
    (folder / "names.txt").write_text("U:2:load@/secret place/k.hip:3")
    with zipfile.ZipFile(folder / "secret.zip", "w") as archive:
        for member in ("../secret.att", "/home/secret user/secret", "C:\\secret\\a.att", "secret folder/secret.att"):
            archive.writestr(member, b"x")


def plant_sources(folder):
    """The inputs that are not thread traces."""
    shutil.copytree(FIXTURES / "intel/dump", folder / "secret dump")
    intel.write_json(folder / "secrethost.stats.json", {"name": KERNEL, **intel.core(), "where": "/secret/a.cl"})
    timeline = intel.unitrace([(KERNEL, 30, 1), ("/secret/unmatched.cl", 40, 1)], host="secrethost")
    names = [
        r"C:\Users\secret user\secret dir\train.py(3): f",
        "/data/secret (copy)/x.py(1): f",
        "cd /home/secret",
        "on secrethost",
    ]
    arguments = {"user": "secret", "list": ["secret"], "/secret/key.txt": 1}
    timeline["traceEvents"] += [
        intel.metadata("process_name", 1, 1, "python --secret"),
        intel.metadata("thread_name", 1, 1, "reads /secret/data.bin"),
        {"ph": "C", "name": "free in /mnt/secret", "ts": intel.EPOCH_US, "pid": "secret", "args": {"bytes": 1}},
        *(
            {"ph": "i", "name": name, "cat": name, "ts": intel.EPOCH_US, "pid": 1, "tid": 1, "args": arguments}
            for name in names
        ),
    ]
    intel.write_json(folder / "secrethost_1.pt.trace.json", timeline)
    intel.write_json(folder / "secret timeline.json", [{"ph": "X", "name": "a", "ts": 1, "dur": 1}])
    shutil.copy(FIXTURES / "timelines/host.pftrace", folder / "secret.pftrace")
    counters = [(1, "/dev/secret node/load.txt"), (1, "/dev/secret other")]
    data = smartperf.mock_data(counters, [(1, smartperf.REALTIME, 1)])
    (folder / "secretphone.htrace").write_bytes(smartperf.clocked_block(smartperf.record("mock-plugin", data)))


def plant_recording(path):
    submission = rgp.Submission()
    with submission.command_buffer():
        with submission.label("load /home/secret user/model.gguf"):
            submission.dispatch(rgp.SCALE, 8)
        submission.dispatch(replace(rgp.MATMUL, name="C:\\secret shaders\\matmul.comp"), 8)
    path.write_bytes(bytes(submission)[:-8])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret home")
    plant_capture(folder / RUN)
    shutil.copytree(folder / RUN, folder / "secretB", symlinks=True)
    plant_sources(folder / "secret others")
    plant_recording(folder / RECORDING)
    (folder / "secret sources").mkdir()
    (folder / "secret sources/tiled_matmul.hip").write_text("// secret\n" * 40)
    assert run("convert", RUN, *READING, "--with-source", "-o", "secret.secrethost", cwd=folder).returncode == 0
    return folder


def written(path):
    """The bytes of an output, with nothing left compressed: neither packets, nor the profiles stored in them."""
    if path.suffix == ".parquet":
        table = parquet.read_table(path)
        return repr((table.schema.metadata, table.to_pydict())).encode()
    data = inflated(path)
    frames = re.finditer(re.escape(zstd.compress(b"")[:4]), data)
    return data + b"".join(zstd.ZstdDecompressor().decompress(data[frame.start() :]) for frame in frames)


def output_of(home, arguments, *more):
    """All that a command prints and writes."""
    out = home / "out"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    done = run(*arguments, *more, cwd=home)
    files = [written(path) for path in sorted(out.rglob("*")) if path.is_file()]
    return done.returncode, b"\n".join([done.stdout.encode(), done.stderr.encode(), *files])


OTHERS = ["secret others", "secret others/secret timeline.json", "secret others/secret.pftrace"]
TRACE = "secret.secrethost"
COMMANDS = {
    "convert": (0, "convert", RUN, "secretB", *READING, "--with-source", "-o", "out/a"),
    "convert, raw": (0, "convert", RUN, "--from", "raw", "--compression", "zstd", "--time", "ns", "-o", "out/a"),
    "convert, the other kinds": (0, "convert", *OTHERS, "--se", "0", "-o", "out/a"),
    "convert, RGP": (0, "convert", RECORDING, "-o", "out/a"),
    "report, RGP": (0, "report", RECORDING),
    "compare, RGP": (0, "compare", RECORDING, RECORDING, "--json"),
    "report": (0, "report", RUN, "secretB", *READING),
    "report, JSON": (0, "report", RUN, *READING, "--json"),
    "report, HTML": (0, "report", RUN, *READING, "--format", "html"),
    "report on a trace": (0, "report", TRACE, "--format", "html"),
    "annotate": (0, "annotate", RUN, *READING),
    "annotate on a trace": (0, "annotate", TRACE, "--json"),
    "compare": (0, "compare", RUN, "secretB", *READING, "--format", "markdown", "-o", "out/a"),
    "compare, JSON": (0, "compare", TRACE, "secretB", "--json"),
    "compare, HTML": (0, "compare", RUN, "secretB", *READING, "--format", "html"),
    "export": (0, "export", RUN, "secretB", RECORDING, *READING, "-o", "out"),
    "strict": (1, "convert", RUN, "--strict", "-o", "out/a"),
    "no match": (1, "report", RUN, "--kernel", "nothing"),
    "no input": (1, "report", "secret sources"),
    "no capture": (1, "report", *OTHERS),
    "no file": (1, "convert", "secret/missing"),
    "no code object": (1, "annotate", RUN, "--from", "raw", "--code-object", "secret.hsaco"),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_no_secret_is_left(home, name):
    status, *arguments = COMMANDS[name]
    plain_status, plain = output_of(home, arguments)
    assert plain_status == status and SECRET.search(plain), plain[:2000]
    redacted_status, redacted = output_of(home, arguments, "--redact")
    assert redacted_status == status, redacted[:2000]
    assert {redacted[max(0, at.start() - 60) : at.end() + 40] for at in SECRET.finditer(redacted)} == set()


def test_a_redacted_trace_stores_no_secret_and_keeps_what_a_reader_needs(home, tmp_path):
    options = {"from_": "decoded", "with_source": True, "source_root": home / "secret sources"}
    result = gpu2perfetto.convert(home / RUN, output=tmp_path / "out", redact=True, **options)
    assert "secret" not in repr((result.captures, result.problems))
    for command in (["annotate", "--json"], ["report", "--format", "html"]):
        shown = run(*command, result.output).stdout
        assert "secret" not in shown and "inner.h:2" in shown and "(lambda at k.hip:3:5)" in shown
