"""The controller, its laws and its safety layer."""
