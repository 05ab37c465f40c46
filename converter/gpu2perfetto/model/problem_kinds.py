"""Every kind of problem. docs/problems.md lists this table, and `python -m tests.test_problem_kinds` updates it."""

from typing import NamedTuple, TypeAlias

PARTIAL, WHOLE, EITHER = True, False, None
Rows: TypeAlias = list[tuple[str, bool | None, str]]


class ProblemKind(NamedTuple):
    """A kind of loss, omission or guess. `partial` says that the input lacks data, and is None if that varies."""

    name: str
    partial: bool | None
    explanation: str


_FILES: Rows = [
    ("unusable_file", PARTIAL, "A file looks like input but cannot be used, and is left out."),
    ("missing_file", PARTIAL, "A file that the others refer to is not there."),
    ("missing_key", PARTIAL, "A file lacks a key or a list that it should have, so what that would hold is not shown."),
    ("cut_short", PARTIAL, "A file ends early. What comes before the cut is kept."),
    ("damaged_file", PARTIAL, "A file or its compression is damaged from some place on. The rest is left out."),
    ("damaged_record", PARTIAL, "Single records, chunks or events are not valid, and are left out."),
    ("unreadable", PARTIAL, "A folder or a file that may be input cannot be read, or a link points to nothing."),
    ("damaged_compression", PARTIAL, "A compressed file cannot be unpacked to its end."),
    ("archive_left_out", WHOLE, "An archive that only lies in a folder is damaged or past a limit, and is not read."),
    ("damaged_archive", PARTIAL, "An archive cannot be unpacked to its end."),
    ("unsafe_name", PARTIAL, "A member of an archive points outside it or cannot be created, and is left out."),
    ("negative_duration", PARTIAL, "Something ends before it begins, and is drawn with no length."),
    ("impossible_time", PARTIAL, "Records with a time before 0 or past the year 2116 are left out."),
]
_OPTIONS: Rows = [
    ("budget", WHOLE, "Parts are left out to meet `--max-size` or `--max-slices`."),
    ("filter_ignored", WHOLE, "A filter does not apply to an input, which is taken whole."),
    ("profile_filtered", WHOLE, "A trace was converted with filters, so its stored profiles cover only that part."),
    ("redacted", WHOLE, "`--redact` left out text arguments of a timeline's events."),
]
_THREAD_TRACES: Rows = [
    ("no_waves", PARTIAL, "No wave was traced."),
    ("folder_not_joined", WHOLE, "Nothing shows which streams a decoded folder belongs to, so it stands by itself."),
    ("packet_loss", PARTIAL, "The hardware dropped tokens, since it made them faster than it could write them."),
    ("damaged_stream", PARTIAL, "A stream's clock jumps by years. The rest of the stream is left out."),
    ("unknown_token", PARTIAL, "A stream has tokens of no known type. What follows one may be misread."),
    ("unknown_op", PARTIAL, "Instruction tokens with an unknown opcode are passed over."),
    ("impossible_slot", PARTIAL, "Tokens for a wave slot that does not exist are passed over."),
    ("start_without_end", PARTIAL, "A wave starts in a slot whose wave had not ended. The two count as one."),
    ("end_without_wave", PARTIAL, "A wave's end has no start, and is passed over."),
    ("answer_without_issue", PARTIAL, "An instruction token has no issue to belong to, and is passed over."),
    ("wave_unfinished", PARTIAL, "A wave has no end, and is drawn up to the last time seen."),
    ("wave_unstarted", PARTIAL, "A wave's start was lost, or came before the trace began."),
    ("rounded_times", WHOLE, "A decoded folder rounds the times of the waves outside the traced CU."),
]
_CODE: Rows = [
    ("no_code", EITHER, "Instructions have no pc, and are named by class. Partial in a decoded folder."),
    ("misfit", PARTIAL, "The traced instructions do not fit the code, so some have no pc."),
    ("code_unusable", PARTIAL, "A code object or a `code.json` cannot be read."),
    ("no_instruction_text", WHOLE, "No disassembler knows the chip, so instructions are named by class."),
    ("collapsed_lines", WHOLE, "The compiler gave much of the code one source line, so that line is not blamed."),
    ("no_source_lines", PARTIAL, "`code.json` gives line 0 for every source file."),
    ("source_unusable", WHOLE, "A source file or `snapshots.json` cannot be used, so that source text is not shown."),
    ("load_address_guessed", WHOLE, "The address at which a code object was loaded is inferred."),
]
_MARKERS: Rows = [
    ("marker_names", EITHER, "Markers keep their raw words. Partial if their table is damaged, not if several fit."),
    ("marker_id_clash", WHOLE, "A marker table gives one id to several names."),
    ("marker_no_owner", PARTIAL, "Marker words belong to no wave, and are left out."),
    ("marker_after_loss", PARTIAL, "Marker words after a packet loss cannot be told from payload, and are left out."),
    ("marker_unmatched_exit", PARTIAL, "A marker exit has no open scope."),
    ("marker_payload_cut", PARTIAL, "A marker's payload is cut off."),
    ("marker_unfinished", WHOLE, "A marker scope never closes, and is drawn to the end of its wave."),
]
_KERNEL_TRACES: Rows = [
    ("results_unusable", PARTIAL, "A results file cannot be read."),
    ("results_not_joined", WHOLE, "A results or counter file is not joined: the kernels differ, or several fit."),
    ("no_dispatches", WHOLE, "A results file has neither dispatches nor a thread trace beside it."),
    ("dispatch_backwards", PARTIAL, "Dispatches that end before they start are left out."),
    ("dispatch_repeated", WHOLE, "Different kernels have one dispatch id, as if from several processes. All are kept."),
    ("processes_left_out", PARTIAL, "A results file holds several processes, of which one is read."),
]
_CLOCKS: Rows = [
    ("alignment_approximate", WHOLE, "Nothing relates the clocks of some SEs, so their alignment is a guess."),
    ("clock_assumed", WHOLE, "The shader clock's frequency is assumed, not measured."),
    ("clock_guessed", WHOLE, "An input does not say which clock its times are on."),
    ("clocks_unrelated", WHOLE, "Two inputs share no clock, or lie too far apart to be of one run."),
    ("placement_approximate", WHOLE, "A capture's place on the host's timeline is an estimate."),
    ("mixed_rulers", WHOLE, "The waves are in cycles, and the rest of the trace is in nanoseconds."),
]
_TIMELINES: Rows = [
    (
        "unfinished",
        PARTIAL,
        "An event has no end, and is drawn up to the end of the slice around it, or of its timeline.",
    ),
    ("no_start", PARTIAL, "An event's end has no begin, and is left out."),
    (
        "unsupported",
        EITHER,
        "Events or counters that cannot be drawn are left out. Partial if they may have held slices.",
    ),
    ("unlinked_flow", WHOLE, "Flow events that link no two slices are left out."),
    ("not_merged", WHOLE, "A timeline only lies in a folder or an archive, and is merged only if it is named."),
    ("not_in_views", WHOLE, "A merged trace of gpu2perfetto is drawn, but is not in the SQL views."),
]
_RGP: Rows = [
    ("marker_words_skipped", PARTIAL, "Words of the driver's markers cannot be read, so labels may be missing."),
    ("dispatch_unknown", PARTIAL, "Compute waves whose launch is not in the trace form a capture with no dispatch."),
    ("stage_unknown", WHOLE, "On gfx9 and gfx12, waves near draws may be of any stage. They get no pc or dispatch."),
    ("dispatches_overlap", WHOLE, "A dispatch runs beside other work, which its verdict does not see."),
]
_SMARTPERF_AND_INTEL: Rows = [
    ("interrupted", PARTIAL, "A SmartPerf capture was stopped before its header was written. Its records are kept."),
    ("undeclared", WHOLE, "A SmartPerf counter or track has no declared name, and is named by its id."),
    ("name_conflict", WHOLE, "A SmartPerf id is declared with several names, and keeps the first."),
    ("no_statistics", WHOLE, "An Intel dump has no `.stats.json`, so only its `.zeinfo` and `.asm` files are shown."),
    ("kept_assumed", WHOLE, "No `.zeinfo` says which try of an Intel kernel was kept, so the last is assumed."),
    ("kept_unknown", WHOLE, "A `.zeinfo` fits none of a kernel's statistics."),
    ("unmatched_kernel", WHOLE, "No Intel statistics match a kernel that a timeline ran."),
    ("ambiguous_kernel", WHOLE, "Several Intel statistics match a kernel, so its runs get none."),
]

SUBJECTS: dict[str, list[ProblemKind]] = {
    subject: [ProblemKind(*row) for row in rows]
    for subject, rows in {
        "Files": _FILES,
        "Options": _OPTIONS,
        "Thread traces": _THREAD_TRACES,
        "Code": _CODE,
        "Markers": _MARKERS,
        "Kernel traces": _KERNEL_TRACES,
        "Clocks": _CLOCKS,
        "Timelines": _TIMELINES,
        "Radeon GPU Profiler files": _RGP,
        "SmartPerf and Intel": _SMARTPERF_AND_INTEL,
    }.items()
}
# These say how exact a result is, and a user can do nothing about them. The terminal only counts them.
NEED_NO_ACTION = frozenset(
    ("rounded_times", "alignment_approximate", "load_address_guessed", "clock_assumed", "placement_approximate",
     "stage_unknown", "unlinked_flow", "undeclared", "name_conflict", "kept_assumed")
)  # fmt: skip
PROBLEM_KINDS = {kind.name: kind for kinds in SUBJECTS.values() for kind in kinds}
