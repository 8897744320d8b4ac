"""The backend that compiles a robot's generated C, and calls it through a thin extension."""
