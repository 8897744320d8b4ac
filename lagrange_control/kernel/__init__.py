"""The control cycle, in NumPy's words and without `if`, so that it can be traced. See step.py."""
