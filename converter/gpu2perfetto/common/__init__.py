"""Plumbing that every layer may use: options, errors, limits, text, redaction and worker threads."""
