"""Decides what is drawn for each kind of input."""
