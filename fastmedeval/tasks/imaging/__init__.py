"""Masks, boxes and lesions: measured or matched once for each case, which is then a row."""
