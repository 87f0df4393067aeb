"""Files in and out. No statistics."""
