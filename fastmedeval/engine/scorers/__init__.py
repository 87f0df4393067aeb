"""The scorers that several tasks share."""
