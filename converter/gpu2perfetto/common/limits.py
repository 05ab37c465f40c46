"""Bounds on input, all well above real use. docs/limits.md lists them."""

UNPACKED_BYTES = 32 * 10**9
UNPACKED_RATIO = 1000  # of unpacked to packed size, once past UNPACKED_FREELY
UNPACKED_FREELY = 256 * 10**6
ARCHIVE_MEMBERS = 500_000
ARCHIVE_DEPTH = 3
JSON_DEPTH = 1024
MARKER_DEPTH = 500  # Perfetto drops slices nested deeper than 512
TRACKS = 200_000
LANES = 4096  # slices that overlap at one time on one track
CYCLE = 2**53  # every time is exact as a double


def unpacked_room(packed_bytes: int) -> int:
    return min(UNPACKED_BYTES, max(UNPACKED_FREELY, packed_bytes * UNPACKED_RATIO))
