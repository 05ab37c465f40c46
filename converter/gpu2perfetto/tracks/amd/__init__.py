"""Draws AMD thread traces and kernel traces."""
