"""The control laws. Each is a small class whose `torque` is its formula."""
