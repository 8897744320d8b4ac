"""Reading, writing and editing URDF."""

EXTENSION = "lagrange_control"
# Each version adds attributes. An older reader would drop them, so it refuses a newer version.
EXTENSION_VERSIONS = ("1", "1.1", "1.2")
EXTENSION_JOINT_KEYS = ("torque_offset", "load_friction", "spring_stiffness", "spring_rest")
