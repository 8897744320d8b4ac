"""Equations with numbers put in: evaluation, constraint projection and simulation."""
