"""Turns tracks and slices into the bytes of a Perfetto trace. Nothing here knows a GPU."""
