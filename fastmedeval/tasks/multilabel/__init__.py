"""Several yes-or-no findings in each row."""
