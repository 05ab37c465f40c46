"""Captures from raw streams and whatever code is at hand."""
