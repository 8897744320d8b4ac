"""A wrench or a guarded move is checked here, and given to the loop. All of it needs the lock."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.config import Config
from lagrange_control.control.force.contact_task import ContactTask
from lagrange_control.control.force.guarded_move import GuardedMove
from lagrange_control.control.loop import Loop
from lagrange_control.control.pose_target import PoseTarget
from lagrange_control.control.streams import Streams
from lagrange_control.errors import InputError
from lagrange_control.kernel.laws.cartesian_impedance import STIFFNESS, CartesianImpedance
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.poses import limited, six


def check_wrench(config: Config, wrench: Array) -> None:
    """Refuse a wrench that cannot be exerted."""
    settings = config.settings
    config.tuning.model.robot.tool(settings.tool_link)
    if not config.kernel.law.exerts_wrenches:
        raise InputError(f"The law {settings.law} exerts no wrench. Use cartesian_impedance.")
    if (limited(wrench, settings.cartesian_max_force) != wrench).any():
        force, moment = settings.cartesian_max_force
        raise InputError(
            f"The wrench {wrench.tolist()} is beyond cartesian_max_force, {force:g} N and "
            f"{moment:g} N·m."
        )


def exert(loop: Loop, wrench: Array, *, tool_axes: bool = False, persistent: bool = False) -> None:
    """Replace the wrench."""
    contact = loop.contact = loop.contact or ContactTask()
    contact.wrench, contact.tool_axes, contact.is_persistent = wrench, tool_axes, persistent
    contact.is_driving_move = False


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
        exert(loop, 1.5 * move.force * axis)

    def keep_moving(cycle: Cycle) -> None:
        target.jog(cycle.t, cycle.q_d, twist, False)

    contact = loop.contact = loop.contact or ContactTask()
    contact.move, contact.keep_moving, contact.is_driving_move = move, keep_moving, free_share > 0.1
