"""Says what a file is that users often have but that is not read, and what to pass or record instead."""

import re
from collections.abc import Iterable

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import as_text
from gpu2perfetto.inputs.wrappers import head_of

_RECORD = "record a thread trace with `gpu2perfetto record -- APP`"
_WHOLE_RUN = "pass the folder that has the ui_output_* folders or the .att files"
CODE_OBJECT = "a code object, which holds code and no trace", "pass it together with the .att files that ran it"

# A pattern of the name, one of how the text begins, what the file is, and what to do. Either pattern is enough.
# In a folder, the first row that fits any file decides.
_KINDS = [
    (r"sysinfo\.csv|pmc_perf(_\d+)?\.csv|roofline\.csv|profiling_config\.yaml", "",
     "part of a rocprof-compute workload, which has counters and no thread trace", _RECORD),
    (r"code\.json", "", "the code listing of a decoded thread trace, which has no waves", _WHOLE_RUN),
    (r"(se\d+_sm\d+_sl\d+_wv\d+|se\d+_perfcounter|wstates\d+|occupancy|realtime|snapshots)\.json", "",
     "one file of a decoded thread trace", "pass its whole folder, with filenames.json and occupancy.json"),
    (r"stats_ui_output_.*\.csv|att_output\.csv", r'"?(CodeObj"?,"?Vaddr|Addr"?,"?Instruction)',
     "the table of a thread trace's totals for each instruction, which has no waves or times", _WHOLE_RUN),
    (r".*\.(hsaco|co)", "", *CODE_OBJECT),
    (r".*pc_sampling.*\.csv", "", "the output of PC sampling, which has no waves or times", _RECORD),
    (r".*_(stats|api_trace|memory_copy_trace|memory_allocation_trace)\.csv", "",
     "a table of rocprofv3 that is not read", "pass the run's _kernel_trace.csv, _results.json or _results.db"),
    ("", r'"?(Index"?,"?KernelName|Dispatch_ID"?,"?GPU_ID)', "a table of the older rocprof or rocprofv2",
     f"record with rocprofv3 --kernel-trace, or {_RECORD}"),
    (r".*\.rpd", "", "a database of rocmProfileData", "pass the Chrome JSON that its rpd2tracing.py makes of it"),
    (r".*\.hatchet", "", "a profile of Triton's Proton, which has totals and no times",
     f'profile with data="trace" and pass the .chrome_trace, or {_RECORD}'),
    (r".*\.(pkl|pickle)(\.\w+)?", "", "a Python pickle, which is never loaded, since that can run code",
     "if it is tinygrad's profile, pass the .rgp file that its extra/sqtt/rgptool.py creates of it"),
    (r".*\.(nsys-rep|qdrep|ncu-rep|nvvp)", "", "a report of NVIDIA's profilers, whose formats are not read",
     "for a timeline, pass a Chrome JSON trace, such as PyTorch's profiler writes"),
    (r".*\.(rdc|wpix)", "", "a frame capture of RenderDoc or PIX", "record an .rgp file with Radeon GPU Profiler"),
]  # fmt: skip


def explained(files: Iterable[File]) -> InputError | None:
    """Return the refusal of the most telling of these files, if any is known. Only a named file is looked into."""
    heads = {file: as_text(head_of(file)) if file.named else "" for file in files}
    for name, start, what, instead in _KINDS:
        for file, head in heads.items():
            if re.fullmatch(name, file.basename, re.IGNORECASE) or (start and re.match(start, head)):
                return file.error(f"is {what}; {instead}")
    return None
