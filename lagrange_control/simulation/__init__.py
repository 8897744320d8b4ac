"""The simulated arm, and closed-loop runs."""
