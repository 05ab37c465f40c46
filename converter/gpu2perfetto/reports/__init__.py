"""Reports and comparisons: their figures, their findings, and their text."""
