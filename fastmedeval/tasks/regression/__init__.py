"""Predictions of a measurement."""
