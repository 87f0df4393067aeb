"""Classification into one of several classes."""
