"""Control laws, one to a file."""
