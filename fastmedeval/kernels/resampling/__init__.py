"""Kernels that draw bootstrap replicates and score them."""
