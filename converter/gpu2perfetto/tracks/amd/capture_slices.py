"""Draws what att_capture and att_problem read: a slice for a whole capture, and its problems where they happened."""

from gpu2perfetto.analysis.se_result import LoadedCapture
from gpu2perfetto.common.options import Options
from gpu2perfetto.model.problems import LocatedProblem, merged
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.labels import ArgValue, Label
from gpu2perfetto.tracks import notes, schema
from gpu2perfetto.tracks.amd.layout import shown_run
from gpu2perfetto.tracks.amd.ruler import CapturePlacement
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks

MOST_PROBLEMS_APART = 256  # of a capture; beyond that, those that differ only in their time are drawn as one


def capture_args(loaded: LoadedCapture, number: int, options: Options) -> dict[str, ArgValue]:
    """Give what is known of a capture before it is read. att_capture has most of it as columns."""
    capture, alignment = loaded.capture, loaded.alignment
    return {
        "capture": number,
        "run": shown_run(capture.run, options),
        "agent": capture.agent,
        "dispatch": capture.dispatch,
        "gpu": capture.gpu.name,
        "product": capture.gpu.product or None,
        "form": capture.form,
        "aligned_by": alignment.method,
        "clock_mhz": None if alignment.clock_guess else alignment.clock_mhz,
        **capture.resources,
    }


def draw_capture_slice(
    tracks: CaptureTracks, placement: CapturePlacement, span: tuple[int, int], waves: int, instructions: int
) -> None:
    args = capture_args(tracks.loaded, tracks.number, tracks.options)
    args |= {"uncertainty_ns": placement.uncertainty_ns, "waves": waves, "instructions": instructions}
    args["code_object"] = tracks.labels.usual_code_object
    flows = () if placement.flow is None else (placement.flow,)
    label = Label(tracks.loaded.capture.kernel, "capture", colours.BLUE, args, flows)
    tracks.canvas.labelled(tracks.gpu.track, [(*span, label)])


def draw_problems(
    tracks: CaptureTracks, placement: CapturePlacement, begin: int, problems: list[LocatedProblem]
) -> None:
    """A problem that has no time of its own is drawn at the capture's `begin`."""
    spans = []
    for problem in merged(problems) if len(problems) > MOST_PROBLEMS_APART else problems:
        clock = placement.clocks.get(problem.se) if problem.se is not None else None
        ts = max(clock.at(problem.cycle), placement.free_from) if clock and problem.cycle else begin
        label = notes.problem_label(problem, tracks.number, tracks.options.redaction, tracks.left_out)
        spans.append((ts, ts, label))
    if spans:
        tracks.canvas.labelled(tracks.gpu.child(schema.PROBLEMS), spans)
