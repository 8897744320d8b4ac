"""The ROS side of the `lagrange` commands."""
