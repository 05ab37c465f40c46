"""Describes inputs in words and tables."""
