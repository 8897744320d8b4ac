"""XML as people write it."""
