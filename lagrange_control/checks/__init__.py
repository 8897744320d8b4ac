"""Findings about a robot."""
