"""A stand-in for rocprofv3, with its flags, filters, files and failures. No GPU is involved.

`install` makes a ROCm folder with it. Its `machine.json` says what the program launches and what goes wrong, and
`calls.jsonl` gets the flags of each run. It writes its files first, and then becomes the program, as rocprofv3 does.
"""

import argparse
import csv
import json
import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

from fixtures.builders.folders import Wave, code_rows, write_folder

MIB = 2**20
HANDLE = 4709  # an agent's handle is this plus its node
MACHINE = {
    "chip": "gfx942", "cus": 304, "ses": 32, "nodes": [2],
    "runs": [[]],  # the dispatches of each run; the last list serves all later runs
    "serves": [],  # decoded folders to give, one for each thread trace; else a capture is constructed
    "busy_cus": [1, 4], "busy_simds": [0, 1, 2, 3], "busy_ses": list(range(32)),
    "bytes_per_se": MIB, "most_ses_without_loss": 32, "zeros": False,
    "has_att": True, "has_gpu_index": True, "decoder": "good",
    "counters": {}, "most_counters": 8,
}  # fmt: skip
CODE = [("s_mov_b32 s0, 0", "k.hip:1"), ("v_add_f32 v0, v0, v1", "k.hip:2"), ("s_endpgm", "k.hip:3")]
RESOURCES = {"LDS_Block_Size": 512, "Scratch_Size": 0, "VGPR_Count": 56, "Accum_VGPR_Count": 0, "SGPR_Count": 32}


def install(rocm, **machine):
    """Returns the folder for PATH."""
    for folder in ("bin", "lib"):
        (rocm / folder).mkdir(parents=True, exist_ok=True)
    machine = MACHINE | machine
    (rocm / "machine.json").write_text(json.dumps(machine))
    if machine["decoder"] in ("good", "unloadable"):
        (rocm / "lib/librocprof-trace-decoder.so").touch()
    root = str(Path(__file__).parents[2])
    script = f"import sys; sys.path.insert(0, {root!r}); from tests.record.stand_in import main; main({str(rocm)!r})"
    (rocm / "bin/rocprofv3").write_text(f"#!{sys.executable} -S\n{script}\n")
    (rocm / "bin/rocprofv3").chmod(0o755)
    return rocm / "bin"


def launches(name, count, ns=10_000, grid=2**20, kernel_id=1, node=2):
    row = {"Kernel_Name": name, "Kernel_Id": kernel_id, "Agent_Id": f"Agent {node}", "ns": ns, **RESOURCES}
    sizes = {"Workgroup_Size_X": 256, "Grid_Size_X": grid}
    return [row | {f"{size}_Size_{axis}": 1 for size in ("Workgroup", "Grid") for axis in "YZ"} | sizes] * count


def calls(rocm):
    log = rocm / "calls.jsonl"
    return [argparse.Namespace(**json.loads(line)) for line in log.read_text().splitlines()] if log.exists() else []


def parser_of(machine):
    parser = argparse.ArgumentParser("rocprofv3", allow_abbrev=False)
    parser.add_argument("-d", "--output-directory", type=os.path.abspath)
    parser.add_argument("-f", "--output-format", nargs="+", choices=["csv", "json", "rocpd"], default=["rocpd"])
    parser.add_argument("--kernel-trace", action="store_true")
    parser.add_argument("--kernel-include-regex", default="")
    parser.add_argument("--kernel-iteration-range", type=int)
    parser.add_argument("--pmc", nargs="*")
    parser.set_defaults(att=False, att_gpu_index=None)
    if machine["has_att"]:
        parser.add_argument("--att", action="store_true")
        parser.add_argument("--att-library-path", nargs="+", default=[])
        for flag, default in {"target-cu": 1, "shader-engine-mask": 1, "simd-select": 3, "buffer-size": MIB}.items():
            parser.add_argument(f"--att-{flag}", type=lambda text: int(text, 0), default=default)
    if machine["has_gpu_index"]:
        parser.add_argument("--att-gpu-index", type=int)
    return parser


def main(rocm):
    rocm, words = Path(rocm), sys.argv[1:]
    machine = json.loads((rocm / "machine.json").read_text())
    end = words.index("--") if "--" in words else len(words)
    flags, program = parser_of(machine).parse_args(words[:end]), words[end + 1 :]
    if flags.att and machine["decoder"] == "missing":
        sys.exit("Fatal error: rocprof-trace-decoder library path not found in ['/opt/rocm/lib']")
    if program != ["true"] or flags.kernel_trace or flags.pmc:  # or it launches nothing
        earlier = calls(rocm)
        with (rocm / "calls.jsonl").open("a") as log:
            print(json.dumps(vars(flags)), file=log)
        Run(machine, flags, len(earlier), sum(call.att for call in earlier)).write()
    sys.stderr.flush()
    os.execvp(program[0], program)


def abort(message):
    print(message, file=sys.stderr, flush=True)
    os.abort()


def write_csv(path, rows):
    if rows:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0], quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


def timed(rows, start=10**12):
    """The rows of a kernel trace."""
    result = []
    for number, row in enumerate(rows, 1):
        times = {"Start_Timestamp": start, "End_Timestamp": start + row["ns"]}
        result.append({k: v for k, v in row.items() if k != "ns"} | {"Dispatch_Id": number, "Queue_Id": 1} | times)
        start += row["ns"] + 5000
    return result


def counter_rows(dispatches, counters):
    """The rows of a counter file, which has each size as one product."""
    rows = []
    for row in dispatches:
        sizes = {
            size: int(row[f"{size}_X"]) * int(row[f"{size}_Y"]) * int(row[f"{size}_Z"])
            for size in ("Grid_Size", "Workgroup_Size")
        }
        common = {column: value for column, value in row.items() if column[:-2] not in sizes} | sizes
        rows += [common | {"Counter_Name": name, "Counter_Value": float(value)} for name, value in counters.items()]
    return rows


def agent_rows(machine):
    facts = {"Name": machine["chip"], "Cu_Count": machine["cus"], "Num_Shader_Banks": machine["ses"]}
    return [{"Logical_Node_Id": node, "Agent_Type": "GPU"} | facts for node in machine["nodes"]]


class Run:
    def __init__(self, machine, flags, number, traces_before):
        self.machine, self.flags, self.traces_before = machine, flags, traces_before
        self.folder = Path(flags.output_directory)
        self.prefix = self.folder / "host" / str(100 + number)
        self.dispatches = timed(machine["runs"][min(number, len(machine["runs"]) - 1)], (number + 1) * 10**12)

    def path(self, ending):
        self.prefix.parent.mkdir(parents=True, exist_ok=True)
        return Path(f"{self.prefix}_{ending}")

    def selected(self):
        """The filter searches the name, and counts from 1 for each kernel id."""
        counts = Counter()
        for row in self.dispatches:
            if re.search(self.flags.kernel_include_regex, row["Kernel_Name"]):
                counts[row["Kernel_Id"], row["Agent_Id"]] += 1
                if counts[row["Kernel_Id"], row["Agent_Id"]] == (self.flags.kernel_iteration_range or 1):
                    yield row

    def write(self):
        if not self.dispatches:
            return
        if "csv" in self.flags.output_format:
            write_csv(self.path("agent_info.csv"), agent_rows(self.machine))
            write_csv(self.path("kernel_trace.csv"), self.dispatches if self.flags.kernel_trace else [])
        if "json" in self.flags.output_format:
            self.path("results.json").write_text(json.dumps({"rocprofiler-sdk-tool": [self.as_json()]}))
        if self.flags.pmc:
            self.count()
        for row in self.selected() if self.flags.att else ():
            node = int(row["Agent_Id"].split()[1])
            if self.flags.att_gpu_index in (None, self.machine["nodes"].index(node)):
                self.trace(row, HANDLE + node)
        if self.flags.att and self.machine["decoder"] == "unloadable":
            abort("Error loading decoder: 1")

    def as_json(self):
        """Unlike the CSV files, it has the LDS that a launch allocates, and does not round the kernel's own."""
        facts = {"name": self.machine["chip"], "cu_count": self.machine["cus"], "num_shader_banks": self.machine["ses"]}
        agents = [
            {"id": {"handle": HANDLE + node}, "type": 2, "logical_node_id": node} | facts
            for node in self.machine["nodes"]
        ]
        symbols, records = {}, []
        for row in self.dispatches:
            kernel, lds = int(row["Kernel_Id"]), max(int(row["LDS_Block_Size"]) - 100, 0)
            registers = {"arch_vgpr": "VGPR", "accum_vgpr": "Accum_VGPR", "sgpr": "SGPR"}
            symbols[kernel] = {"kernel_id": kernel, "formatted_kernel_name": row["Kernel_Name"]}
            symbols[kernel] |= {f"{key}_count": int(row[f"{column}_Count"]) for key, column in registers.items()}
            symbols[kernel]["group_segment_size"] = lds
            info = {"dispatch_id": row["Dispatch_Id"], "kernel_id": kernel, "queue_id": {"handle": 1}}
            info["agent_id"] = {"handle": HANDLE + int(row["Agent_Id"].split()[1])}
            info |= {"group_segment_size": lds + 4096, "private_segment_size": int(row["Scratch_Size"])}
            for size in ("Grid_Size", "Workgroup_Size"):
                info[size.lower()] = {axis.lower(): int(row[f"{size}_{axis}"]) for axis in "XYZ"}
            times = {"start_timestamp": row["Start_Timestamp"], "end_timestamp": row["End_Timestamp"]}
            records.append({"dispatch_info": info} | times)
        return {"agents": agents, "kernel_symbols": [*symbols.values()], "buffer_records": {"kernel_dispatch": records}}

    def count(self):
        if len(self.flags.pmc) > self.machine["most_counters"]:
            abort("Request exceeds the capabilities of the hardware to collect")
        known = {name: value for name, value in self.machine["counters"].items() if name in self.flags.pmc}
        if len(known) < len(self.flags.pmc):
            print("Unable to find all counters for agent 2", file=sys.stderr)
        rows = [
            counter
            for row in self.selected()
            for counter in counter_rows([row], {name: value * int(row["Kernel_Id"]) for name, value in known.items()})
        ]
        write_csv(self.path("counter_collection.csv"), rows if "csv" in self.flags.output_format else [])

    def trace(self, row, handle):
        machine, flags = self.machine, self.flags
        ses = [se for se in range(machine["ses"]) if flags.att_shader_engine_mask >> se & 1]
        share = (flags.att_buffer_size - 4096 * (64 - len(ses))) // max(len(ses), 1)
        is_vega, largest_share = machine["chip"].startswith("gfx9"), 512 if machine["chip"][:5] == "gfx11" else 2048
        if (
            not ses
            or max(flags.att_target_cu, flags.att_simd_select) > 15
            or not MIB / 8 <= share < largest_share * MIB
        ):
            abort("Invalid thread trace parameters")
        decoded = self.folder / f"ui_output_agent_{handle}_dispatch_{row['Dispatch_Id']}"
        if machine["zeros"] or machine["decoder"] == "unloadable":
            self.path(f"{handle}_shader_engine_{ses[0]}_{row['Dispatch_Id']}.att").write_bytes(bytes(4096))
            return
        if machine["serves"]:
            shutil.copytree(machine["serves"][min(self.traces_before, len(machine["serves"]) - 1)], decoded)
            return
        if share < machine["bytes_per_se"]:
            print("Thread trace buffer full!", file=sys.stderr)
        if len(ses) > machine["most_ses_without_loss"]:
            print("Data Lost", file=sys.stderr)
        executed = [[100, 2, 0, 4, 1], [104, 6, 40, 44, 2], [148, 11, 0, 4, 3]]
        waves = [
            Wave(100, 152, cu, simd, 0, se, instructions=executed if is_traced else [], timeline=[[2, 52]])
            for se in ses
            if se in machine["busy_ses"]
            for cu in machine["busy_cus"]
            for simd in machine["busy_simds"]
            for is_traced in [cu == flags.att_target_cu and (is_vega or simd == flags.att_simd_select)]
        ]
        name, generation = row["Kernel_Name"], 9 if is_vega else int(machine["chip"][3:5])
        code = code_rows(name, CODE) if any(wave.instructions for wave in waves) else None
        write_folder(decoded, waves, code, (name,), generation=generation)
