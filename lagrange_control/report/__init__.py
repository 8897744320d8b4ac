"""Plots, animation and the 3D view."""
