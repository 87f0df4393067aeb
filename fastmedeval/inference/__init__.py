"""Resampling, variances, intervals and tests. Nothing here knows a metric by name."""
