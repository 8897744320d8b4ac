"""The controller node's topics, services and action."""
