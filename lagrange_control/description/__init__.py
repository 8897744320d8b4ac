"""Files to Robot, and Robot back to URDF."""
