"""Results: the report, its tables and its text."""
