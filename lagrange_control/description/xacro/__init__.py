"""Expanding xacro."""
