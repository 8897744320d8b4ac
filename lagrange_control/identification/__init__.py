"""From a recorded run to a model that matches it."""
