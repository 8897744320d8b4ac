"""Reading, writing and editing URDF."""
