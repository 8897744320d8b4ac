"""The ros2_control plugin: the kernel as it runs there, its package, and the node's side of it."""
