"""What the drawing of one recording has at hand."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.model.recording import Recording
from gpu2perfetto.model.table import Flags, Ints
from gpu2perfetto.tracks.amd.layout import GpuLayout
from gpu2perfetto.tracks.amd.ruler import RecordingAxis
from gpu2perfetto.tracks.sources import Drawing


@dataclass(frozen=True)
class RecordingTracks:
    """One recording, as it is drawn. `flows` has the flows that lead to each dispatch that was drawn, by its number.

    If only some of its waves are wanted, `window` is their time, and the rest of the recording is left out.
    """

    drawing: Drawing
    recording: Recording
    axis: RecordingAxis
    gpu: GpuLayout
    flows: dict[int, tuple[int, int]]
    window: tuple[int, int] | None

    @property
    def file(self) -> str:
        return self.drawing.options.redaction.file(self.recording.file)

    def in_window(self, begin: Ints, end: Ints) -> Flags:
        if self.window is None:
            return np.ones(len(begin), np.bool_)
        overlaps: Flags = (end >= self.window[0]) & (begin <= self.window[1])
        return overlaps
