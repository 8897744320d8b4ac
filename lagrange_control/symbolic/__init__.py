"""Closed-form equations of motion."""
