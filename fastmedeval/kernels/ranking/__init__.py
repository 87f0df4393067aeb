"""Kernels that order scores and sweep thresholds over them."""
