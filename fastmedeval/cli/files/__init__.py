"""Files in. No statistics."""
