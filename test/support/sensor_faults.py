"""A UR5 whose sensor goes wrong, at rest or on the way, and how fast that makes it."""

from functools import cache

import numpy as np

import lagrange_control as lc
from support.closed_loop import POSE, move

LIFT, WRIST = ["shoulder_lift_joint"], ["wrist_2_joint"]
# The plant's settings, and a word of the cause.
FAULTS = {
    "stray": ({"sensor_fault": "stray", "fault_joints": LIFT}, "Stray"),
    "small stray": ({"sensor_fault": "stray", "fault_size": 0.005}, "Stray"),
    "all frozen": ({"sensor_fault": "frozen"}, "frozen"),
    "lift frozen": ({"sensor_fault": "frozen", "fault_joints": LIFT}, "frozen"),
    "wrist frozen": ({"sensor_fault": "frozen", "fault_joints": WRIST}, "frozen"),
    "position frozen": ({"sensor_fault": "frozen_position", "fault_joints": LIFT}, "frozen"),
    "zero velocity": ({"sensor_fault": "velocity_scale", "fault_size": 0}, "disagrees"),
    "flipped velocity": ({"sensor_fault": "velocity_scale"}, "disagrees"),
    "one flipped": ({"sensor_fault": "velocity_scale", "fault_joints": WRIST}, "disagrees"),
    "velocity in degrees": ({"sensor_fault": "velocity_scale", "fault_size": 57.3}, "disagrees"),
    "double velocity": ({"sensor_fault": "velocity_scale", "fault_size": 2}, "disagrees"),
    "slip": ({"sensor_fault": "slip", "fault_joints": LIFT}, "jumped"),
    "small slip": ({"sensor_fault": "slip", "fault_joints": LIFT, "fault_size": 0.012}, ""),
    "second publisher": ({"sensor_fault": "second_publisher"}, "second publisher"),
    "busy publisher": ({"sensor_fault": "second_publisher", "fault_period": 0}, "publisher"),
}
NOISE = {"position_noise": 1e-5, "velocity_noise": 2e-3}
# When the motion begins, if at all. The fault begins at 0.5 s.
MOMENTS = {"at rest": None, "in motion": 0.1, "before the motion": 0.6}
_SPEED = 1.875 * 0.3 / 1.0


@cache
def model():
    return lc.Model(lc.load_robot("ur5", armature=0.1, damping=2.0, friction=1.0))


def run(fault, moment, rate=500.0, **plant):
    """The highest speed over the one allowed, and the controller."""
    flaws = {"delay": 1 / rate, "fault_start": 0.5, **FAULTS[fault][0], **plant}
    arm, controller = lc.Plant(model(), position=POSE, **flaws), lc.Controller(model(), rate=rate)
    begin, fastest, baseline = MOMENTS[moment], 0.0, None
    allowed = 0.1 if begin is None else _SPEED
    while arm.time < 1.4:
        if begin is not None and arm.time >= begin and controller.mode == "engaged":
            begin = controller.follow(move(POSE, POSE + 0.3, 1.0)) and None
        if baseline is None and arm.time >= 0.5:
            baseline = arm.position, arm.velocity
        for state in arm.messages():
            arm.command(controller.step(state.time, state.position, state.velocity))
        arm.advance(1 / rate)
        fastest = max(fastest, abs(arm.velocity).max())
    if fastest > 1.5 * allowed:
        allowed = max(allowed, _under_constant_gravity(*baseline))
    return fastest / allowed, controller


def _under_constant_gravity(q, v):
    log = lc.simulate(
        lc.Plant(model(), position=q, velocity=v), lambda *_: model().gravity(q), 0.9, rate=250
    )
    return np.abs(log.velocity).max()
