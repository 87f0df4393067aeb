"""Kernels for masks, surfaces and boxes."""
