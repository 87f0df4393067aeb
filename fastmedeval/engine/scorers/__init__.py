"""The scorers that several tasks share, and averages over labels."""
