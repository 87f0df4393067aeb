"""Estimates, differences and curves, and their stored form. Nothing here makes text or figures."""
