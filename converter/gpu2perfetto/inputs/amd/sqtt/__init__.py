"""Raw thread-trace (SQTT) streams: token layouts, and the loops that turn tokens into records."""
