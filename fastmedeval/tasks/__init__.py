"""Each task's `evaluate` function, data and metrics."""
