"""Recorded runs and trajectory files."""
