"""Numba kernels: arrays in, arrays out, with no checks and no messages."""
