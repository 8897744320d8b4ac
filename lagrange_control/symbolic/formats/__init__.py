"""Equations as text, LaTeX, Wolfram Language, MATLAB and JSON."""
