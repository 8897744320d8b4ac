"""A wrench or a guarded move is checked here, and given to the loop. All of it needs the lock."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.config import Config
from lagrange_control.control.force.contact_task import ContactTask
from lagrange_control.control.force.force_control import ForceControl
from lagrange_control.control.force.guarded_move import GuardedMove
from lagrange_control.control.laws.cartesian_impedance import STIFFNESS, CartesianImpedance
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.laws.poses import limited, six
from lagrange_control.control.loop import Loop
from lagrange_control.control.pose_target import PoseTarget
from lagrange_control.control.streams import Streams
from lagrange_control.errors import InputError


def check_wrench(config: Config, wrench: Array) -> None:
    """Refuse a wrench that cannot be exerted."""
    settings = config.settings
    config.tuning.model.robot.tool(settings.tool_link)
    if not isinstance(config.law, CartesianImpedance):
        raise InputError(f"The law {settings.law} exerts no wrench. Use cartesian_impedance.")
    if limited(wrench, settings.cartesian_max_force) is not wrench:
        force, moment = settings.cartesian_max_force
        raise InputError(
            f"The wrench {wrench.tolist()} is beyond cartesian_max_force, {force:g} N and "
            f"{moment:g} N·m."
        )


def exert(
    loop: Loop, wrench: Array, *, tool_axes: bool = False, persistent: bool = False
) -> ForceControl:
    """Replace the wrench."""
    contact = loop.contact = loop.contact or ContactTask(loop.config)
    force_control = contact.force_control = contact.force_control or ForceControl()
    force_control.wrench, force_control.tool_axes, contact.is_persistent = (
        wrench,
        tool_axes,
        persistent,
    )
    force_control.speed = force_control.distance = None
    return force_control


def start_guarded(loop: Loop, streams: Streams, move: GuardedMove) -> None:
    """Jog along the direction or, where it has no stiffness, press along it."""
    config, q = loop.config, streams.position()
    direction = move.direction
    if config.settings.cartesian_axes == "tool":
        tool = tool_link(config.tuning.model.robot, config.settings)
        direction = direction.dot(config.tuning.dynamics.pose(q, tool)[:3, :3])
    is_free = six(config.settings.cartesian_stiffness or STIFFNESS)[:3] == 0
    free_share = (
        math.hypot(*direction[is_free]) if isinstance(config.law, CartesianImpedance) else 0.0
    )
    if 0.1 < free_share < 0.995:
        raise InputError(
            "The direction must lie along axes with stiffness, or along those without."
        )
    axis = np.r_[move.direction, 0, 0, 0]
    twist = axis * move.speed * (free_share <= 0.1)
    streams.jog(move, 0 * twist, False)
    target = loop.generator.target
    assert isinstance(target, PoseTarget)
    target.jog(loop.generator.t, q, 0 * twist, False, lasts=1.0)  # a sensor may be taring
    if free_share > 0.1:
        force_control = exert(loop, 1.5 * move.force * axis)
        force_control.speed, force_control.distance = move.speed, math.inf

    def keep_moving(cycle: Cycle) -> None:
        target.jog(cycle.t, cycle.q_d, twist, False)

    contact = loop.contact = loop.contact or ContactTask(config)
    contact.move, contact.keep_moving = move, keep_moving
