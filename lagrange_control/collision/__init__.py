"""Distances between the links of a robot, and from its obstacles."""
