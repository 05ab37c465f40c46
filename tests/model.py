"""Reads a capture into the model, for tests with too many cases to start a trace_processor for each."""

from dataclasses import replace

from gpu2perfetto.pipeline.request import Request


class Units(list):
    """A consumer of the fold that keeps each unit with its capture."""

    def begin(self, loaded):
        self.loaded = loaded

    def add(self, result):
        se_trace = replace(result.analysis.se_trace, markers=list(result.analysis.se_trace.markers()).__iter__)
        self.append((self.loaded, replace(result, analysis=replace(result.analysis, se_trace=se_trace))))

    def end(self, folded):
        pass


def units(*paths, **options):
    with Request.of(paths, {"jobs": 1, **options}).opened() as opened:
        return opened.fold().run(Units)


def parts(*paths, **options):
    return [(loaded, result.analysis) for loaded, result in units(*paths, **options)]


def table(columns, *names):
    return list(zip(*(getattr(columns, name).tolist() for name in names), strict=True))


class Decoded:
    """One stream, with any further files beside it."""

    def __init__(self, folder, stream, **options):
        path = folder / "1_1_shader_engine_0_1.att"
        path.write_bytes(bytes(stream))
        ((self.loaded, self.analysis),) = parts(folder, **options)
        se_trace = self.se_trace = self.analysis.se_trace
        self.waves = table(se_trace.waves, "cu", "simd", "slot", "begin", "end", "finished")
        self.instructions = table(se_trace.instructions, "category", "time", "stall", "duration")
        self.states = table(se_trace.states, "state", "duration")
        self.pcs = [None if row < 0 else self.loaded.code.rows[row].pc for row in se_trace.instructions.row.tolist()]
        self.problems = {problem.kind: problem for problem in self.loaded.problems + se_trace.problems}
