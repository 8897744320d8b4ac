"""The words for each cause that the kernel can give, for Python, the plugin and the manual."""

from typing import NamedTuple

from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.modes import Cause

UNTUNED = " If it is geared, its model lacks rotor inertia or friction: run `lagrange tune`."


class Words(NamedTuple):
    """`text` has gaps for the {joint}, the {tool} and the two figures."""

    text: str
    may_be_untuned: bool = False


WORDS = {
    Cause.SLIP: Words(
        "The position of {joint} jumped by {0:.3g}. Has its encoder slipped, or is there a second "
        "publisher?"
    ),
    Cause.FROZEN: Words(
        "The state of {joint} is frozen: its reading repeats. Check the driver's link."
    ),
    Cause.BAD_TORQUE: Words("The law failed: its torque is not finite."),
    Cause.SPEED: Words("The speed of {joint} was {0:.3g}, and max_speed is {1:.3g}.", True),
    Cause.TRACKING_ERROR: Words(
        "The tracking error of {joint} was {0:.3g}, and max_tracking_error is {1:.3g}.", True
    ),
    Cause.SATURATION: Words("An effort limit was reached for {1:g} s (saturation_time)."),
    Cause.OSCILLATION: Words(
        "{joint} oscillated at {0:.2g} Hz, with a speed of ±{1:.2g}. Lower natural_frequency, or "
        "set loop_delay: the loop is too late or the gears flex.",
        True,
    ),
    Cause.STUCK: Words("{joint} does not move: it is blocked, or its state is frozen.", True),
    Cause.REVERSED: Words(
        "Its own torque speeds {joint} up, so it is let go. Check the sign of its command_scale."
    ),
    Cause.BLOCKED: Words(
        "The arm is blocked: {joint} pressed with {0:.3g}, and max_blocking_torque is {1:.3g}.",
        True,
    ),
    Cause.COLLISION_TORQUE: Words(
        "A collision: {joint} felt {0:.3g}, and collision_torque is {1:.3g}."
    ),
    Cause.COLLISION_FORCE: Words(
        "A collision: {tool} felt {0:.3g} N, and collision_force is {1:g}."
    ),
    Cause.LINEAR_RANGE: Words(
        "{joint} is {0:.2g} rad from the equilibrium, where the linear model no longer holds. "
        "Bring it nearer, and engage again."
    ),
    Cause.FORCE_ERROR: Words(
        "The arm pushes as hard as it may, and measures {0:.3g} N of the {1:.3g} N wanted. Check "
        "the force sensor, and the model's friction."
    ),
    Cause.APPROACH_DISTANCE: Words(
        "The tool found nothing to press on within {1:g} m (approach_distance)."
    ),
    Cause.STRETCH: Words(
        "The wrench took the tool past cartesian_max_error, with nothing to press on."
    ),
    Cause.NO_COMMANDS: Words("The commands stopped."),
    Cause.NEW_NODE: Words("The plugin holds the arm for a node that has just joined it."),
    Cause.BAD_REFERENCE: Words("The reference for {joint} is not finite, or absurdly fast."),
    Cause.REFERENCE_JUMP: Words("The reference for {joint} jumped by {0:.3g}."),
    Cause.REFERENCE_LIMIT: Words(
        "The reference for {joint} was {0:.3g}, past its limit of {1:.3g}."
    ),
}


def describe(law: Law, cause: Cause, joint: float, *figures: float) -> str:
    """The message for a cause at a joint, which is given by its index."""
    tuning, (text, may_be_untuned) = law.tuning, WORDS[cause]
    message = text.format(*figures, joint=tuning.names[int(joint)], tool=tuning.tool)
    is_untuned = law.follows_trajectories and not scales.has_known_drive(tuning)[int(joint)]
    return message + UNTUNED * bool(may_be_untuned and is_untuned)
