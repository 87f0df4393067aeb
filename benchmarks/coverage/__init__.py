"""The yardstick of the intervals: coverage, width, size and power."""
