"""The ros2_control plugin: C++ that mirrors `control/`, and what generates its package."""
