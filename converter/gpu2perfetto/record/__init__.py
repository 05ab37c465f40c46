"""The record command: it surveys a program's kernels, traces one launch, checks the capture, and converts it."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.common.results import Problem
from gpu2perfetto.common.text import listed, shortened
from gpu2perfetto.inputs.amd.results.counters import passes_for
from gpu2perfetto.model.dispatches import Gpu
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.pipeline import conversion, reports
from gpu2perfetto.pipeline.request import Request
from gpu2perfetto.record import rocprofv3
from gpu2perfetto.record.choice import (
    LONGEST_NAME,
    ChosenLaunch,
    SurveyedLaunch,
    choose,
    choose_launch,
    launches_of,
    pattern_of,
)
from gpu2perfetto.record.rocprofv3 import Installation, Message
from gpu2perfetto.record.tracing import Attempt, TraceSettings, check, with_remedies

COMMANDS, TRACE = "commands.sh", "trace.pftrace"
FAILED_TRY = ".failed-try"  # inputs/files.py passes over it, so that the whole folder can be given to any command

# These give source lines, but for the last, which keeps Triton from tuning anew in each run. The user's values win.
VARIABLES = {
    "HIPCC_COMPILE_FLAGS_APPEND": "-gline-tables-only",
    "HIPRTC_COMPILE_OPTIONS_APPEND": "-gline-tables-only",
    "FLYDSL_DEBUG_ENABLE_DEBUG_INFO": "1",
    "ROCKE_DEBUG_LOC": "1",
    "TRITON_CACHE_AUTOTUNING": "1",
}
_SURVEY_FLAGS = ["--kernel-trace", "-f", "csv"]
_NO_LINES = (
    "the kernel has no source lines; rebuild a HIP program with -gline-tables-only, and for Triton leave "
    "TRITON_DISABLE_LINE_INFO unset"
)


@dataclass(frozen=True)
class Recorded:
    """A finished recording. `launch` is the one that was traced, and `text` says why."""

    trace: Path
    launch: SurveyedLaunch
    text: str
    profile: Profile
    problems: tuple[Problem, ...]


def unused_folder() -> Path:
    return next(Path(name) for number in count(1) if not os.path.lexists(name := f"recording-{number}"))


@dataclass(eq=False)
class RecordingRuns:
    """One recording of a program. `say` hears what is about to happen. `warnings` are for the end, after its output."""

    program: Sequence[str]
    folder: Path
    kernel: re.Pattern[str] | None
    launch: int | None
    counters: bool
    say: Callable[[str], None]
    warnings: list[str] = field(default_factory=list)
    installation: Installation = field(default_factory=Installation)

    def planned_commands(self) -> list[str]:
        """The commands for an MI300X. KERNEL and LAUNCH stand for what the survey would decide."""
        gpu, only = Gpu("gfx942"), _filter_flags("KERNEL", self.launch or "LAUNCH")
        runs = {"survey": _SURVEY_FLAGS, "capture": self._trace_flags(TraceSettings.first(gpu, None), None) + only}
        if self.counters:
            runs |= {name: flags + only for name, flags in _counter_runs(gpu).items()}
        return [_as_shell_line(self._command(name, flags)) for name, flags in runs.items()]

    def record(self) -> Recorded:
        if not shutil.which(self.program[0]):
            raise Gpu2PerfettoError(f"{self.program[0]}: is not a program that can be run")
        if os.path.lexists(self.folder) and (not self.folder.is_dir() or any(self.folder.iterdir())):
            raise Gpu2PerfettoError(f"{self.folder}: is there already, and will not be replaced; give -o a new folder")
        self.installation = rocprofv3.find_installation()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.say(
            f"The program runs {'3 to 6' if self.counters else '2 to 4'} times: to find its kernels, to trace one"
            f"{', to read counters' if self.counters else ''}, and again if it tunes kernels or the trace fails."
        )
        choice, attempt = self._trace(self._survey())
        problems = _write_trace(attempt, self._count(choice) if self.counters else [], self.folder / TRACE)
        (profile,) = reports.report(Request.of([self.folder / TRACE], {}))[0].captures
        if not profile.source_lines:
            self.warnings.append(_NO_LINES)
        return Recorded(self.folder / TRACE, attempt.traced or choice.launch, choice.text, profile, problems)

    def _survey(self) -> ChosenLaunch:
        choice = choose(self._launches("survey"), self.kernel, self.launch)
        if choice.has_variants:
            self.say("Several kernels have the chosen name, as an autotuner's do. Surveying again, after the tuning.")
            choice = choose(self._launches("survey-2"), self.kernel, self.launch)
        return choice

    def _launches(self, name: str) -> list[SurveyedLaunch]:
        self._run(name, _SURVEY_FLAGS)
        if not any((self.folder / name).rglob("*kernel_trace.csv")):
            raise Gpu2PerfettoError("the program ran no kernel on an AMD GPU, or ended before rocprofv3 could write")
        with Request.of([self.folder / name], {}).opened() as opened:
            return launches_of(opened.inputs.kernel_traces)

    def _trace(self, choice: ChosenLaunch) -> tuple[ChosenLaunch, Attempt]:
        """Trace the launch, and once more if that went wrong and there is a remedy. Return the better try."""
        wanted = choice.launch
        if not wanted.gpu:
            raise Gpu2PerfettoError(f"{self.folder / 'survey'}: no _agent_info.csv says which GPU ran the kernel")
        grid, workgroup = wanted.sizes
        settings = TraceSettings.first(wanted.gpu, grid // workgroup if grid and workgroup else None)
        attempt = self._attempt("capture", wanted, settings)
        tries = [(choice, attempt)]
        if faults := attempt.faults(wanted):
            again, better = self._chosen_again(choice, attempt), with_remedies(settings, attempt)
            if again is not choice or better != settings:
                self.say(f"The trace must be repeated: {listed(faults)}.")
                tries.insert(0, (again, self._attempt("capture-2", again.launch, better)))
        choice, attempt = min(tries, key=lambda one: (not one[1].instructions, len(one[1].faults(one[0].launch))))
        if not attempt.instructions:
            faults = attempt.faults(choice.launch)
            raise Gpu2PerfettoError(
                f"{attempt.folder}: holds no traced wave: {listed(faults)}; try another --launch or a larger grid, or "
                f"change the last command in {self.folder / COMMANDS}"
            )
        for _, other in tries:
            if other is not attempt and other.folder.exists():
                self._note(f"# {other.folder.name} was not used, and is now {FAILED_TRY}")
                other.folder.rename(self.folder / FAILED_TRY)
        if attempt.is_of_other_sizes(choice.launch):
            self.warnings.append("the traced launch has another grid or workgroup size than the one that was chosen")
        return choice, attempt

    def _chosen_again(self, choice: ChosenLaunch, attempt: Attempt) -> ChosenLaunch:
        """Another launch, if the program's launches have shifted since the survey. Else it is the same choice."""
        wanted = choice.launch
        alike = [one for one in attempt.launches if (one.kernel, one.sizes) == (wanted.kernel, wanted.sizes)]
        if alike and (not attempt.capture or attempt.is_of_other_sizes(wanted)):
            alike = [one for one in alike if self.launch in (None, one.number)]
            again = choose_launch(alike, self.launch, choice.why_kernel) if alike else choice
            if (again.launch.number, again.launch.gpu_index) != (wanted.number, wanted.gpu_index):
                return again
        return choice

    def _attempt(self, name: str, wanted: SurveyedLaunch, settings: TraceSettings) -> Attempt:
        self.say(f"Tracing launch {wanted.number:,} of {shortened(wanted.kernel, LONGEST_NAME)}.")
        only = _filter_flags(wanted.dispatch.recorded_name, wanted.number)
        return check(self.folder / name, wanted, self._run(name, self._trace_flags(settings, wanted.gpu_index) + only))

    def _trace_flags(self, settings: TraceSettings, gpu_index: int | None) -> list[str]:
        flags = ["--att", *settings.flags, "--kernel-trace", "-f", "csv", "json"]
        if folder := self.installation.decoder_folder:
            flags += ["--att-library-path", folder]
        if gpu_index is not None and "--att-gpu-index" in self.installation.flags:
            flags += ["--att-gpu-index", str(gpu_index)]
        return flags

    def _count(self, choice: ChosenLaunch) -> list[Path]:
        """Make the counter runs, and return the folders of those that gave counters."""
        gpu = choice.launch.gpu
        assert gpu
        only = _filter_flags(choice.launch.dispatch.recorded_name, choice.launch.number)
        if choice.has_variants:  # only a kernel trace then shows which of the counted launches is the traced one
            only.append("--kernel-trace")
        folders = []
        for name, flags in _counter_runs(gpu).items():
            messages, folder = self._run(name, flags + only), self.folder / name
            if Message.TOO_MANY_COUNTERS in messages:
                self.warnings.append(f"{folder}: {gpu.name} cannot read these counters in one run")
            elif not any(folder.rglob("*counter_collection.csv")):
                self.warnings.append(f"{folder}: rocprofv3 wrote no counters, so their figures are missing")
            else:
                folders.append(folder)
            if Message.UNKNOWN_COUNTERS in messages:
                self.warnings.append(f"{folder}: rocprofv3 does not know all these counters on {gpu.name}")
        return folders

    def _command(self, name: str, flags: Sequence[str]) -> list[str]:
        """The command of a run. Its folder is absolute, since the program may change its own."""
        return [self.installation.path, *flags, "-d", str((self.folder / name).absolute()), "--", *self.program]

    def _run(self, name: str, flags: Sequence[str]) -> set[Message]:
        """Run the program under rocprofv3, with the output in the folder of that name."""
        command = self._command(name, flags)
        self._note(_as_shell_line(command))
        status, messages = rocprofv3.run(command, VARIABLES)
        if status and Message.NO_DECODER in messages:
            raise Gpu2PerfettoError(f"rocprofv3 has no thread trace decoder; {rocprofv3.INSTALL_DECODER}")
        if status and Message.UNLOADABLE_DECODER in messages:
            raise Gpu2PerfettoError(
                f"rocprofv3 cannot load its decoder; {rocprofv3.INSTALL_DECODER}. The raw streams need none: try "
                f"gpu2perfetto report {shlex.quote(str(self.folder / name))}"
            )
        if status and Message.TOO_MANY_COUNTERS not in messages:
            raise Gpu2PerfettoError(
                f"the program {rocprofv3.ending(status)} under rocprofv3, in the run for {self.folder / name}"
            )
        return messages

    def _note(self, line: str) -> None:
        with (self.folder / COMMANDS).open("ab") as commands:
            commands.write(os.fsencode(line + "\n"))


def _filter_flags(kernel: str, launch: int | str) -> list[str]:
    return ["--kernel-include-regex", pattern_of(kernel), "--kernel-iteration-range", str(launch)]


def _counter_runs(gpu: Gpu) -> dict[str, list[str]]:
    """The flags of each counter run, by its name. Before ROCm 7.13, one command can make only one pass."""
    return {f"counters-{n}": ["--pmc", *names, "-f", "csv"] for n, names in enumerate(passes_for(gpu.name), 1)}


def _as_shell_line(command: Sequence[str]) -> str:
    """The command with the variables that we set for it, and none of the user's."""
    return shlex.join([*(f"{name}={value}" for name, value in VARIABLES.items() if name not in os.environ), *command])


def _write_trace(attempt: Attempt, counter_runs: list[Path], output: Path) -> tuple[Problem, ...]:
    """Convert the attempt's capture, and no other in its folder, with the counters. Return the problems."""
    assert attempt.capture
    with Request.of([attempt.folder, *counter_runs], {}).opened() as opened:
        chosen = [
            replace(capture, problems=capture.problems + attempt.losses)
            for capture in opened.inputs.captures
            if capture.file == attempt.capture.file
        ]
        return conversion.write(replace(opened, inputs=replace(opened.inputs, captures=chosen)), output).result.problems
