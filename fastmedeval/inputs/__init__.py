"""The door: whatever users hand in becomes a checked, plain NumPy array."""
