"""Arms that are driven straight from Python, and the loop that drives them in real time."""
