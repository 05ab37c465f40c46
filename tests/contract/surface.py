"""Lists the public surface of the gpu2perfetto that Python imports, as one line for each thing a user may rely on."""

import dataclasses
import inspect
import json
import os
import shutil
from typing import get_args, get_type_hints

import click

import gpu2perfetto
from gpu2perfetto import sql
from gpu2perfetto.cli.commands import program
from tests.harness import DEMO, DEMO_FOLDER, FIXTURES, run
from tests.record import stand_in

KERNEL_TRACE = """\
Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,VGPR_Count,\
Grid_Size_X,Grid_Size_Y,Grid_Size_Z,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z
KERNEL_DISPATCH,Agent 2,1,1,tiled_matmul,900000010000,900000020000,56,1536,1,1,256,1,1
"""

# The keys of these objects come from the input.
OPEN_OBJECTS = ("statistics", "records")

# Each form of value that a keyword takes. A flag's value goes through the same checks.
TRACKS = ["waves", "all", "instructions", "states", "markers", "occupancy", "counters", "waits", "loops", "pipes"]
KEYWORD_VALUES = {
    "from_": ["decoded", "raw"],
    "code_object": ["k.hsaco", "k.hsaco@0x1000", ["a.hsaco", "b.hsaco"]],
    "objdump": ["llvm-objdump"],
    "marker_names": ["names.txt"],
    "plugin": ["name", ["a", "b"]],
    "offset": ["-250us", "1.5ms", "2s", "7ns", 7],
    "time": ["cycles", "ns"],
    "tracks": [*TRACKS, "hidden", "regions", "-pipes,-waits", ["states", "loops"]],
    "dispatch": [1, "0,4-7", [1, 2]],
    "se": [0, "0,4-7", [1, 2]],
    "cu": [0, "0,4-7", [1, 2]],
    "simd": [0, "0,2-3", [1, 2]],
    "kernel": ["mat.*"],
    "range": ["10:20", ":20", "10:", (10, None)],
    "jobs": [2],
    "max_size": ["25MB", "1.5GiB", 10**6],
    "max_slices": ["500k", 10**6],
    "gpu": ["gfx942", "MI350X"],
    "region": ["a=k.hip:3-5,0x10-0x20,f", ["a=k.hip:3", "b=k.hip:4"]],
    "derive": ["A=B/C"],
    "source_root": ["."],
    "compression": ["deflate", "zstd"],
    "top": [5],
    "fail_above": [5],
}


def commands():
    for name, command in {"gpu2perfetto": program, **program.commands}.items():
        yield f"command {name}"
        context = click.Context(command, help_option_names=program.context_settings["help_option_names"])
        for option in command.get_params(context):
            if not isinstance(option, click.Option):
                continue
            for flag in option.opts:
                yield f"flag {name} {flag}" + ("" if option.is_flag else " VALUE")
                if option.multiple:
                    yield f"flag {name} {flag} repeats"
                yield from (f"flag {name} {flag} {choice}" for choice in getattr(option.type, "choices", ()))


def python_names():
    for name in gpu2perfetto.__all__:
        thing = getattr(gpu2perfetto, name)
        yield f"python {name}"
        if dataclasses.is_dataclass(thing):
            fields = dataclasses.fields(thing)
            yield from (f"python {name}.{field.name} is field {number}" for number, field in enumerate(fields))
            yield from (f"python {name}.{key}" for key, value in vars(thing).items() if isinstance(value, property))
            yield from _inner_fields(thing, f"python {name}")
        elif inspect.isfunction(thing):
            for parameter in inspect.signature(thing).parameters.values():
                if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                    yield f"python {name}({parameter.name}=)"
            yield from _keywords(name, thing)


def _inner_fields(result, path):
    """The fields of the classes that a result holds. Those classes have no public name, so a path names each field."""
    for name, annotation in get_type_hints(result).items():
        for inner in _dataclasses_in(annotation):
            if inner.__name__ not in gpu2perfetto.__all__:
                yield from (f"{path}.{name}.{field.name}" for field in dataclasses.fields(inner))
                yield from _inner_fields(inner, f"{path}.{name}")


def _dataclasses_in(annotation):
    if dataclasses.is_dataclass(annotation):
        yield annotation
    for argument in get_args(annotation):
        yield from _dataclasses_in(argument)


def _keywords(name, function):
    """A function has its command's options. It checks them before it finds that the input is missing."""
    command = program.commands.get({"tables": "export"}.get(name, name))
    paths = ["/no/such/input"] * (2 if name == "compare" else 1)
    for option in command.params if command else ():
        for value in [True] if getattr(option, "is_flag", False) else KEYWORD_VALUES.get(option.name, ()):
            try:
                function(*paths, **{option.name: value})
            except (gpu2perfetto.Gpu2PerfettoError, TypeError) as error:
                if "no such file" in str(error):
                    yield f"python {name}({option.name}={value!r})"


def columns_of(trace, query):
    return list(trace.processor.query(query).column_names)


def view_names(trace):
    defined = trace.column("select name from sqlite_master union select name from perfetto_tables")
    words = set(sql.views().replace("(", " ").split())
    return sorted(
        name
        for name in defined
        if name in words and name[0] != "_" and any(f"{kind} {name} as" in sql.views() for kind in ("table", "view"))
    )


def views_and_queries(trace, format_version):
    for view in view_names(trace):
        yield f"view {view}"
        columns = columns_of(trace, f"select * from {view}")
        yield from (f"view {view}.{column} is column {number}" for number, column in enumerate(columns))
    for name, text in sql.queries(format_version).items():
        yield f"query {name}"
        yield from (f"query {name}.{column}" for column in columns_of(trace, text))


def json_keys(scratch):
    """The inputs are chosen so that no list of any output is empty."""
    damaged = shutil.copytree(DEMO, scratch / "damaged")
    (damaged / DEMO_FOLDER.name / "se1_sm3_sl1_wv0.json").unlink()
    (damaged / "host/100_kernel_trace.csv").write_text(KERNEL_TRACE)
    others = [FIXTURES / name for name in ("intel", "rgp", "smartperf/frames.htrace", "timelines/pytorch.json")]
    for entry in _json_of("info", damaged, *others, "--from", "decoded"):
        yield from _paths(entry, f"json info [{entry['kind']}]")
    yield from _paths(_json_of("report", damaged, "--from", "decoded"), "json report ")
    yield from _paths(_json_of("report", FIXTURES / "traces/format-2.pftrace"), "json report ")
    yield from _paths(_json_of("report", FIXTURES / "traces/format-3.pftrace"), "json report ")
    yield from _paths(_json_of("report", DEMO, "--gpu", "MI300X"), "json report ")
    yield from _paths(_json_of("compare", DEMO, FIXTURES / "demo-prefetch"), "json compare ")
    yield from _paths(_json_of("annotate", DEMO), "json annotate ")
    yield from _paths(_json_of("report", DEMO, "--brief"), "json report --brief ")
    yield from _paths(_json_of("compare", DEMO, FIXTURES / "demo-prefetch", "--brief"), "json compare --brief ")
    yield from _record_keys(scratch)


def _record_keys(scratch):
    rocprofv3 = stand_in.install(scratch / "rocm", runs=[stand_in.launches("gemm", 9)])
    settings = {"cwd": scratch, "env": {"PATH": f"{rocprofv3}{os.pathsep}{os.environ['PATH']}"}}
    for flags, name in (([], "record"), (["--dry-run"], "record --dry-run")):
        done = run("record", "--json", *flags, "--", "true", **settings)
        assert done.returncode == 0, done.stderr
        yield from _paths(json.loads(done.stdout), f"json {name} ")


def _json_of(*arguments):
    done = run(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def _paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in OPEN_OBJECTS:
                yield from _paths(item, f"{path}.{key}")


def problem_kinds():
    from gpu2perfetto.model.problem_kinds import PROBLEM_KINDS

    return (f"problem {kind}" for kind in PROBLEM_KINDS)
