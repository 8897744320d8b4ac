"""Source code for one robot's dynamics."""
