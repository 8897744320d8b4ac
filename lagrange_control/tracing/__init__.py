"""Runs code that is written in NumPy's words as a tape, or prints it as C."""
