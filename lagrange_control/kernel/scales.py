"""The sizes that laws and monitors derive their defaults from, to suit any arm at any rate."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.kernel.tuning import Tuning

BREAKAWAY = 1.5  # times the sliding friction: what static friction holds
STILL = 0.01  # rad/s: below this, the sign of a measured velocity is noise
PLAY = 0.002  # rad that a joint may move within its gear
RINGING_TIME = 0.015  # s, for each of two low-passes that keep a gear's ringing out
JOLT_TIME = 0.04  # s: a few cycles of the slowest loop
IMPACT_TIME = 0.2  # s: what lasts longer is no impact
MEMORY_TIME = 1.5  # s, in which a swing dies away
WEIGHT_DOUBT = 0.2  # the share of a weight's torque that friction and a model's errors may be
_POSES = 64
_FAST_MOTION = 10.0  # rad/s²
_ROTOR_SHARE = 0.04  # kg·m² for each N·m of effort limit: twice that of known arms
_CONTACT_DAMPING = 8.0  # N·m·s/rad for each N·m of a joint's effort limit
_FRICTION_SHARE = 0.05  # of the effort limit
# ẍ = −k ẋ(t − lag) rings from k × lag = 0.37 on, and diverges from 1.57.
_DAMPING_TIMES_LAG = 0.45


def delay(tuning: Tuning) -> float:
    """From a state until its command acts, in seconds."""
    given = tuning.settings.loop_delay
    return 1 / tuning.rate if given is None else given


def lag(tuning: Tuning) -> float:
    """The mean age of the state behind the torque that acts, counting at least one cycle late."""
    filters = tuning.settings.velocity_filter + float(tuning.roll_off.max())
    return max(delay(tuning), 1 / tuning.rate) + 0.5 / tuning.rate + filters


def fastest_damping(tuning: Tuning) -> float:
    """The most damping for each unit of inertia that does not ring at this lag, in 1/s."""
    return _DAMPING_TIMES_LAG / lag(tuning)


def sampled_inertias(tuning: Tuning) -> tuple[Array, Array]:
    """Poses across the workspace, and M there with the inertia that `min_stiffness` implies."""
    poses = sample_positions(tuning.model.robot, _POSES)
    return poses, tuning.model.mass_matrix(poses) + np.diag(tuning.extra_inertia)


def safe_inertia(inertias: Array, rounds: int = 0) -> Array:
    """A diagonal that is at most each of these M in every direction, for joint-by-joint gains.

    Each round evens out Gershgorin's bounds, which gives more to joints that are little coupled.
    """
    mobilities = np.linalg.inv(inertias)
    diagonal: Array = 1 / mobilities.diagonal(axis1=1, axis2=2).max(axis=0)
    root = np.sqrt(diagonal)
    for _ in range(rounds):
        diagonal = diagonal / abs(root[:, None] * mobilities * root).sum(axis=2).max(axis=0)
        root = np.sqrt(diagonal)
    return diagonal / float(np.linalg.eigvalsh(root[:, None] * mobilities * root).max())


def contact_damping(tuning: Tuning) -> Array:
    """With this, admittance is stable against a rigid wall: it is above a servo's kp × its lag."""
    return _CONTACT_DAMPING * strength(tuning) / tuning.radian * tuning.has_stiff_servo


def strength(tuning: Tuning) -> Array:
    """Each joint's effort limit or, where it has none, twice what a fast motion needs."""
    effort = tuning.envelope.effort
    if np.isfinite(effort).all():
        return effort
    poses, inertias = sampled_inertias(tuning)
    needed = abs(tuning.model.gravity(poses)) + _FAST_MOTION * abs(inertias).sum(axis=2)
    return np.where(np.isfinite(effort), effort, 2 * needed.max(axis=0))


def heaviest_rotor(tuning: Tuning) -> Array:
    """The most inertia that a motor and its gear may add to each joint."""
    return _ROTOR_SHARE * strength(tuning) / tuning.envelope.radian


def has_known_drive(tuning: Tuning) -> np.ndarray:
    """The joints that were tuned, or whose model has a rotor and friction as if they were."""
    friction = tuning.model.mechanism.drives.coulomb_level(tuning.radian)
    is_known = (friction > 0) | bool(tuning.settings.tuned_inertia)
    return np.asarray((tuning.model.robot.values("armature") > 0) & is_known)


def torque_doubt(tuning: Tuning) -> Array:
    """The torque that the model may lack, beyond the friction that it has."""
    return _FRICTION_SHARE * strength(tuning) * np.where(has_known_drive(tuning), 0.2, 1.0)


def possible_friction(tuning: Tuning) -> Array:
    """The Coulomb friction that may hold each joint: the model's, or else that of a stiff gear."""
    friction = tuning.model.mechanism.drives.coulomb_level()
    guess = np.maximum(friction, _FRICTION_SHARE * strength(tuning))
    return np.where(has_known_drive(tuning), friction, guess)
