"""Motions made for an arm: timing, inverse kinematics, moves and sizing."""
