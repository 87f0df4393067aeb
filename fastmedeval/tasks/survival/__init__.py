"""Predicted risks against censored times to an event."""
