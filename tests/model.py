"""Reads a capture into the model, for tests with too many cases to start a trace_processor for each."""

from gpu2perfetto.commands.request import Request


def parts(*paths, **options):
    with Request.of(paths, {"jobs": 1, **options}).opened() as opened:
        return [(subject, part.analysed) for subject, own in opened.study() for part in own]


def table(columns, *names):
    return list(zip(*(getattr(columns, name).tolist() for name in names), strict=True))


class Decoded:
    """One stream, with any further files beside it."""

    def __init__(self, folder, stream, **options):
        path = folder / "1_1_shader_engine_0_1.att"
        path.write_bytes(bytes(stream))
        ((self.subject, self.analysed),) = parts(folder, **options)
        engine = self.engine = self.analysed.engine
        self.waves = table(engine.waves, "cu", "simd", "slot", "begin", "end", "finished")
        self.instructions = table(engine.instructions, "category", "time", "stall", "duration")
        self.states = table(engine.states, "state", "duration")
        self.pcs = [None if row < 0 else self.subject.code.rows[row].pc for row in engine.instructions.row.tolist()]
        self.problems = {problem.kind: problem for problem in self.subject.problems + engine.problems}
