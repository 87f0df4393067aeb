"""Kernels that pass once over columns to count, number or sum them."""
