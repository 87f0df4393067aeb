"""What becomes of a screening programme if a model takes part in its double reading."""
