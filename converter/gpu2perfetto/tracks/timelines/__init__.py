"""Draws Chrome JSON timelines, and merges other Perfetto traces."""
