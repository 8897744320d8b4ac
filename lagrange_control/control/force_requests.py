"""A wrench or a guarded move is checked here, and given to the loop. All of it needs the lock."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.config import Config
from lagrange_control.control.force.guarded_move import GuardedMove
from lagrange_control.control.force.press import Press
from lagrange_control.control.force.touch import Touch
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
    if not isinstance(config.law, CartesianImpedance):
        raise InputError(f"The law {settings.law} exerts no wrench. Use cartesian_impedance.")
    if limited(wrench, settings.cartesian_max_force) is not wrench:
        force, moment = settings.cartesian_max_force
        raise InputError(
            f"The wrench {wrench.tolist()} is beyond cartesian_max_force, {force:g} N and "
            f"{moment:g} N·m."
        )


def exert(loop: Loop, wrench: Array, *, tool_axes: bool = False, standing: bool = False) -> Press:
    """Replace the wrench."""
    touch = loop.touch = loop.touch or Touch(loop.config)
    press = touch.press = touch.press or Press()
    press.wrench, press.tool_axes, touch.is_standing = wrench, tool_axes, standing
    press.speed = press.distance = None
    return press


def start_guarded(loop: Loop, streams: Streams, move: GuardedMove) -> None:
    """Jog along the direction or, where it has no stiffness, press along it."""
    config, q = loop.config, streams.position()
    direction = move.direction
    if config.settings.cartesian_axes == "tool":
        tool = tool_link(config.tuning.model.robot, config.settings)
        direction = direction.dot(config.tuning.dynamics.pose(q, tool)[:3, :3])
    is_free = six(config.settings.cartesian_stiffness or STIFFNESS)[:3] == 0
    freedom = math.hypot(*direction[is_free]) if isinstance(config.law, CartesianImpedance) else 0.0
    if 0.1 < freedom < 0.995:
        raise InputError(
            "The direction must lie along axes with stiffness, or along those without."
        )
    way = np.r_[move.direction, 0, 0, 0]
    twist = way * move.speed * (freedom <= 0.1)
    streams.jog(move, twist, False)
    target = loop.generator.target
    assert isinstance(target, PoseTarget)
    if freedom > 0.1:
        press = exert(loop, 1.5 * move.force * way)
        press.speed, press.distance = move.speed, math.inf

    def steer(cycle: Cycle) -> None:
        target.jog(cycle.t, cycle.q_d, twist, False)

    touch = loop.touch = loop.touch or Touch(config)
    touch.move, touch.steer = move, steer
