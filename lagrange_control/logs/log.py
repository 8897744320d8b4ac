"""Log: a run, or a trajectory, as arrays over time."""

from dataclasses import dataclass

from lagrange_control.arrays import Array
from lagrange_control.files import PathLike

CHANNELS = ("position", "velocity", "acceleration", "effort", "command", "reference_position")


@dataclass(frozen=True, eq=False)
class Log:
    """`time` has shape (N,). Each channel has shape (N, n), or is None where it is unknown.

    `effort` is the total torque at the joint. `command` is what was sent, which lacks gravity on
    some arms. NaN marks a single value that is unknown.
    """

    joint_names: tuple[str, ...]
    time: Array
    position: Array | None = None
    velocity: Array | None = None
    acceleration: Array | None = None
    effort: Array | None = None
    command: Array | None = None
    reference_position: Array | None = None

    def save(self, path: PathLike) -> None:
        """Write the log as CSV."""
        raise NotImplementedError
