"""Everything that follows from a model and its settings. Building it is too slow for the loop."""

from dataclasses import dataclass

from lagrange_control.collision.checker import checker_for
from lagrange_control.control.arm import (
    arms_own_robot,
    loaded_robot,
    require_speed_limits,
    with_arm_payload,
)
from lagrange_control.control.barrier import Barrier
from lagrange_control.control.brake import BrakeGains
from lagrange_control.control.collision_guard import CollisionGuard
from lagrange_control.control.guards import Thresholds
from lagrange_control.control.laws.law import Law
from lagrange_control.control.laws.registry import find_law
from lagrange_control.control.laws.standby import Standby
from lagrange_control.control.observer import MomentumObserver
from lagrange_control.control.output import Limits
from lagrange_control.control.passive import brake_gains
from lagrange_control.control.tuning import Tuning
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import SettingError
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.goal import Goal, Tolerances
from lagrange_control.trajectory.plan import Planner


@dataclass(frozen=True, eq=False)
class Config:
    """Swapped in whole. Only the law and the observer have state, and inherit it from the last."""

    settings: ControlSettings
    tuning: Tuning
    law: Law
    standby: Standby
    barrier: Barrier
    brake: BrakeGains
    thresholds: Thresholds
    limits: Limits
    observer: MomentumObserver
    planner: Planner
    collision_guard: CollisionGuard | None
    arms_own: Robot | None


def build_config(
    model: Model,
    settings: ControlSettings,
    rate: float,
    previous: Config | None = None,
    *,
    clamp: bool = False,
    softening: float = 1.0,
) -> Config:
    """Bad settings raise here, before anything that runs is touched."""
    robot = loaded_robot(model.robot, settings)
    if previous is not None and previous.tuning.model.robot == robot:
        envelope = previous.tuning.envelope
    else:
        envelope = Envelope(model.with_robot(robot))
        envelope.model.require_invertible()
    arms_own = previous.arms_own if previous else arms_own_robot(model.robot, settings)
    arm_model = None
    if arms_own is not None:
        similar = (previous.limits.arm_model if previous else None) or model
        arm_model = similar.with_robot(with_arm_payload(arms_own, model.robot, settings))
    # A payload that is declared may not be there, and the brake must not count on its inertia.
    bare = previous.brake.envelope if previous else envelope
    if previous is None and settings.payload_mass:
        bare = Envelope(model.with_robot(loaded_robot(model.robot, settings, payload=False)))

    law = find_law(settings.law, may_import=previous is None)
    if not robot.actuated.any():
        raise SettingError("The robot has no motor at all, so there is nothing to control.")
    require_speed_limits(robot, settings)
    if law.needs_every_motor:
        cure = "Use the law lqr, or one of your own with needs_every_motor = False."
        robot.require_motors(f"The law {settings.law}", cure)
    tuning = Tuning(
        envelope, settings, rate, clamp=clamp, softening=softening, is_stiff=law.is_stiff
    )
    holding = tuning.for_holding()
    Goal(tuning.names, settings, Tolerances())  # checks the tolerances' joint names
    planner, checker = Planner(envelope, settings), None
    if settings.avoid_collisions:
        guard = previous.collision_guard if previous else None
        checker = guard.checker if guard else checker_for(model.robot, warn=False)
    return Config(
        settings,
        tuning,
        law(tuning),
        Standby(holding),
        Barrier(holding),
        brake_gains(bare, tuning),
        Thresholds(tuning),
        Limits(tuning, arm_model),
        MomentumObserver(tuning),
        planner,
        None if checker is None else CollisionGuard(checker, planner),
        arms_own,
    )
