"""MJCF, read by MuJoCo's own parser."""
