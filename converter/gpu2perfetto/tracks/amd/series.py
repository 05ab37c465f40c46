"""Draws the counter tracks that come from a profile: those of the whole GPU, and the live registers."""

import numpy as np

from gpu2perfetto.analysis.se_result import Folded
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.model.whole_gpu import Series
from gpu2perfetto.perfetto.batches import Samples
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.ses import SeDrawer
from gpu2perfetto.tracks.summary_room import SummaryRoom

# By a series' name: its kind of track, and its unit.
_TRACKS = {
    "busy_cus": (schema.BUSY_CUS, "CUs"),
    "clock_mhz": (schema.CLOCK, "MHz"),
    "matrix_flops_per_second": (schema.MATRIX_RATE, "FLOP/s"),
    "bytes_per_second": (schema.BYTE_RATE, "B/s"),
    "bytes_in_flight": (schema.BYTES_IN_FLIGHT, "B"),
    "live_vgprs": (schema.LIVE_VGPRS, "VGPRs"),
}
CHARACTERS_PER_SAMPLE = 32  # a sample takes as many bytes as so much text


def draw_series(ses: dict[int, SeDrawer], folded: Folded, room: SummaryRoom, with_registers: bool) -> None:
    """Draw the series that there is room for, by the clock of the typical iteration's SE, or else of the first."""
    profile, typical = folded.profile, folded.profile.typical_iteration
    wanted = [*folded.series, *(_live_vgprs(profile) if with_registers else [])]
    if not ses or not (kept := [each for each in wanted if room.take(0, CHARACTERS_PER_SAMPLE * len(each.cycle))]):
        return
    se_tracks = ses[typical.se if typical else min(ses)].tracks
    of_all = f", out of {profile.launch.cus}" if profile.launch else ""
    tracks = [se_tracks.capture_tracks.gpu.series(*_TRACKS[each.name], of_all) for each in kept]
    track = np.arange(len(kept)).repeat([len(each.cycle) for each in kept])
    ts = se_tracks.at_elapsed(np.concatenate([each.cycle for each in kept]))
    se_tracks.capture_tracks.canvas.samples(Samples(tracks, track, ts, np.concatenate([each.value for each in kept])))


def _live_vgprs(profile: Profile) -> list[Series]:
    """Follow the wave of the typical iteration. There is no series unless each of its instructions has a count."""
    typical, table = profile.typical_iteration, profile.iteration_instructions
    if typical is None or profile.registers is None:
        return []
    cycle, row, end = table.column("cycle"), table.column("row"), typical.cycle + typical.cycles
    own = (table.column("slot") == typical.slot) & (cycle >= typical.cycle) & (cycle < end)
    live = profile.listing.take(row[own]).column("live_vgprs").tolist()
    if not live or None in live or row[own].min() < 0:
        return []
    cycles, values = np.append(cycle[own], end), np.array([*live, 0], np.float64)
    changes = np.append(True, values[1:] != values[:-1])
    return [Series("live_vgprs", cycles[changes], values[changes])]
