"""What a motor that closes its own loop is sent."""

from typing import NamedTuple

from lagrange_control.arrays import Array


class MotorCommand(NamedTuple):
    """Each motor gives stiffness (position − q) + damping (velocity − v) + effort.

    q and v are its own readings. Each field has one value for each joint, in SI units.
    """

    position: Array
    velocity: Array
    stiffness: Array
    damping: Array
    effort: Array

    def torque(self, q: Array, v: Array | None) -> Array:
        """What the motors give in this state."""
        slip = 0.0 if v is None else self.velocity - v
        return self.stiffness * (self.position - q) + self.damping * slip + self.effort


Command = Array | MotorCommand  # torques under `command_interface: effort`
