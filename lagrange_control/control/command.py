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


Command = Array | MotorCommand  # torques under `command_interface: effort`
