"""The report, and its text, pages and figures."""
