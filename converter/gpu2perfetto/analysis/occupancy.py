"""A model of which resource limits the waves that a SIMD can hold."""

from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.se_trace import SIMDS

_MI200_AND_LATER = ("gfx9", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx950")
_LARGE_RDNA = ("gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201")
GFX9_SGPRS = 800


def wave_limits(capture: Capture) -> dict[str, int]:
    """The waves on a SIMD that each resource allows. Empty unless all that could be the limit are known."""
    gpu, needs, gfx9 = capture.gpu, capture.resources, capture.generation == 9
    if not {"vgprs", "lds_bytes"} <= needs.keys():
        return {}
    limits = {"wave slots": gpu.max_waves_per_simd or (8 if gpu.name in _MI200_AND_LATER else 10 if gfx9 else 16)}
    vgprs, lds = _vgprs(gpu.name), _lds_bytes(capture)
    if not vgprs or (needs["lds_bytes"] and not (lds and needs.get("workgroup_size"))):
        return {}
    limits["VGPRs"] = vgprs // max(needs["vgprs"], 1)
    if needs.get("sgprs") and gfx9:
        limits["SGPRs"] = GFX9_SGPRS // needs["sgprs"]
    if needs["lds_bytes"]:
        waves = -(-needs["workgroup_size"] // (gpu.wave_size or (64 if gfx9 else 32)))
        limits["LDS"] = -(-(lds // needs["lds_bytes"]) * waves // SIMDS)
    return limits


def _vgprs(chip: str) -> int:
    """For each lane of a SIMD, or 0 if the name is only a generation's."""
    if chip.startswith("gfx9"):
        return 512 if chip in _MI200_AND_LATER else 256
    return 1536 if chip in _LARGE_RDNA else 1024 if len(chip) == len("gfx1030") else 0


def _lds_bytes(capture: Capture) -> int:
    """For each CU, or from gfx10 for each WGP."""
    if capture.generation > 9:
        return 128 * 1024
    return capture.gpu.lds_bytes or {"gfx9": 0, "gfx950": 160 * 1024}.get(capture.gpu.name, 64 * 1024)
