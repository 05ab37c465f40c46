"""Reads .rgp files into the model, for the cases that need no trace_processor."""

from gpu2perfetto.model.recording import Recording
from gpu2perfetto.pipeline.request import Request
from tests.model import parts, table


class Read:
    """Some files, given as their bytes or as submissions, in a folder of their own."""

    def __init__(self, folder, *files, **options):
        for number, data in enumerate(files, 9):
            (folder / f"app_submit{number}.rgp").write_bytes(bytes(data))
        with Request.of([folder], {"jobs": 1, **options}).opened() as opened:
            self.captures, self.recordings = opened.inputs.captures, opened.inputs.of(Recording)
            problems = list(opened.inputs.problems)
        self.recording = self.recordings[0]
        self.ses = [(loaded, analysis.se_trace) for loaded, analysis in parts(folder, **options)]
        problems += [problem for loaded, se_trace in self.ses for problem in loaded.problems + se_trace.problems]
        self.problems = {problem.kind: problem for problem in problems if problem.kind != "no_instruction_text"}
        self.names = [capture.kernel for capture in self.captures]

    @property
    def waves(self):
        """As Submission.waves has them, in order of SE and time."""
        return in_order(
            (loaded.capture.dispatch, se_trace.se, *wave)
            for loaded, se_trace in self.ses
            for wave in table(se_trace.waves, "simd", "slot", "begin", "end")
        )

    def pcs(self, kernel):
        """The distinct pcs that the captures of that name executed, with None for an instruction that has none."""
        return {
            loaded.code.rows[row].pc if row >= 0 else None
            for loaded, se_trace in self.ses
            if loaded.capture.kernel == kernel
            for row in se_trace.instructions.row.tolist()
        }

    def commands(self, *kinds):
        return [command for command in self.recording.commands if command.kind in kinds]


def in_order(waves):
    return sorted(map(tuple, waves), key=lambda wave: wave[1:])
