"""Kernels for censored outcomes."""
