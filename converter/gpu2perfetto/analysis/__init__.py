"""Model in, model out: alignment, waits, loops, pipes, hidden latency and totals."""
