"""From the probe's records to a tuned arm."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.autotune.design import Joints, choose_gains
from lagrange_control.autotune.measurements import Measurements, lighter, measure, sensor_words
from lagrange_control.autotune.procedure import ProbeResult, untuned
from lagrange_control.autotune.response import NO_FIT, Workspace
from lagrange_control.autotune.result import ArmMargins, TunedArm, TuningStopped, plain
from lagrange_control.control.causes import UNTUNED
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import RunError
from lagrange_control.kernel.tuning import MOTOR_RANGES, MOTOR_RATES
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope

_NOISE_SHARE = 0.01  # of the effort limit, as the RMS torque that the sensor's noise may make
_MOST_LIGHTER = 0.4  # of a joint's inertia
_FRICTION_ERROR, _MODEL_ERROR = 0.25, 0.05  # of the friction, and of the links' torque
_ACCELERATION = 2.0  # rad/s², in a usual motion
_STICTION, _STICKS = 2.0, 0.01  # of Coulomb friction and of the effort limit: more is no stiction
_POSES = 64
_SPRING = ("stiffness", "damping")
_NOTHING_TO_TUNE = (
    "The servos do not sag, and no effort is measured, so there is nothing to tune. With "
    "effort_scale, their effort would give the friction and the rotors."
)


def analyze_probe(probed: ProbeResult, robot: Robot, given: Mapping[str, Any]) -> TunedArm:
    """`given` are the user's settings, which are kept."""
    try:
        return _fit_and_design(probed, robot, given)
    except KeyboardInterrupt:  # the fit takes seconds, and the probe would have to be run again
        problems = probed.problems or ["Tuning was interrupted."]
        stopped = replace(probed, problems=problems, was_interrupted=True)
    return _fit_and_design(stopped, robot, given)


def _fit_and_design(probed: ProbeResult, robot: Robot, given: Mapping[str, Any]) -> TunedArm:
    problems, arm, kept = probed.problems, None, untuned(given)
    kept |= {"tuned_in_simulation": True} if probed.is_simulated else {}
    if probed.records:
        measured = measure(probed, robot)
        arm = _with_settings(measured.arm, kept, measured.arm.settings)
        problems = problems or [
            lighter(name, joint)
            for name, joint in arm.joints.items()
            if joint.lacking > _MOST_LIGHTER
        ]
        if not problems:
            choose = _with_gains if probed.settings.command_interface == "effort" else _with_springs
            try:
                return choose(measured._replace(arm=arm), probed)
            except RunError as error:
                problems = [str(error)]
    elif probed.pose is not None and not problems:
        figures = math.nan, float(f"{probed.rate:.3g}"), probed.duration, probed.pose
        arm = TunedArm(
            robot, {}, {}, *figures, (_NOTHING_TO_TUNE,), {}, {}, is_simulated=probed.is_simulated
        )
        return _with_settings(arm, kept, {"rate": arm.rate})
    words = " ".join(problems).replace(UNTUNED, "")
    raise TuningStopped(words, arm and replace(arm, problem=words), probed.was_interrupted)


def _with_springs(measured: Measurements, probed: ProbeResult) -> TunedArm:
    """The motors' gains stay near those that held the arm calmly, since their loop is unseen."""
    arm, names, given = measured.arm, measured.arm.robot.joint_names, probed.settings
    if probed.servos is not None:
        gains = [arm.settings.get(f"motor_{x}", [math.nan] * len(names)) for x in _SPRING]
        return _with_columns(arm, motor_stiffness=gains[0], motor_damping=gains[1])
    kp, kd = np.array([probed.records[joint].gains for joint in range(len(names))]).T
    settings: dict[str, Any] = {"feedforward_lead": arm.delay + 0.5 / arm.rate}
    if not any(getattr(given, f"{most}motor_{x}") for x in _SPRING for most in ("", "max_")):
        borne = MOTOR_RATES[1] * measured.fit.rotor
        is_known = np.array([x.unexplained < NO_FIT for x in arm.joints.values()])
        kd = np.where(is_known, kd.clip(borne, 2 * borne).clip(kd / 2, 4 * kd), kd)
        scale = given.command_scale.resolve(names) / [x.torque_gain for x in arm.joints.values()]
        kd = np.minimum(kd, MOTOR_RANGES[1] / scale)
        kp = np.minimum(MOTOR_RATES[0] * kd, MOTOR_RANGES[0] / scale)
        settings |= {"max_motor_stiffness": kp, "max_motor_damping": kd}
    return _with_columns(_with_settings(arm, {}, settings), motor_stiffness=kp, motor_damping=kd)


def _with_columns(arm: TunedArm, **columns: ArrayLike) -> TunedArm:
    rows = np.array(list(columns.values())).T.tolist()
    joints = {
        name: joint._replace(**dict(zip(columns, row, strict=True)))
        for (name, joint), row in zip(arm.joints.items(), rows, strict=True)
    }
    return replace(arm, joints=joints)


def _with_gains(measured: Measurements, probed: ProbeResult) -> TunedArm:
    arm, links, fit, coulomb, breakaway, presliding = measured
    names, armature = arm.robot.joint_names, arm.robot.values("armature")
    envelope = Envelope(links.with_robot(links.robot.with_values(armature=armature)))
    space = Workspace(links, fit, list(arm.curves.values()), arm.pose, arm.rate)
    moving = _ACCELERATION * probed.unit * envelope.heaviest_inertia
    weight = abs(links.gravity(sample_positions(links.robot, _POSES))).max(axis=0)
    wrong = _FRICTION_ERROR * coulomb + _MODEL_ERROR * (moving + weight)
    noise = np.array([(x.position_noise, x.velocity_noise) for x in arm.joints.values()]).T
    lightest, most_noise = envelope.lightest_inertia, _NOISE_SHARE * probed.strength
    joints = Joints(armature, lightest, wrong, noise[0], noise[1], most_noise)
    gains, loops, each, together, is_noisy = choose_gains(space, fit, joints)

    settings: dict[str, Any] = {
        "roll_off": gains.roll_off.round(5),
        "feedforward_lead": arm.delay + 0.5 / arm.rate,
        "velocity_lag": fit.velocity_filter + fit.velocity_delay,
        "natural_frequency": gains.omega,
        "damping_ratio": gains.zeta,
        "integral_ratio": gains.integral_ratio,
        "tuned_inertia": envelope.heaviest_inertia,
        "presliding": presliding.round(6),
    }
    if (has_floor := gains.extra_inertia > 1e-3 * lightest).any():
        settings["min_stiffness"] = has_floor * (lightest + gains.extra_inertia) * gains.omega**2
    if (sticks := breakaway > _STICTION * coulomb + _STICKS * probed.strength).any():
        settings["breakaway_friction"] = sticks * (breakaway - coulomb)
    arm = _with_columns(
        _with_settings(arm, {}, settings),
        natural_frequency=gains.omega,
        damping_ratio=gains.zeta,
        roll_off=gains.roll_off,
        gain_margin=each.gain.min(axis=0),
        phase_margin=each.phase.min(axis=0),
    )
    noisy = [
        f"The gains of {names[j]} are limited by {sensor_words(probed.records[j], j, noise[1, j])}."
        for j in np.flatnonzero(is_noisy).tolist()
    ]
    hertz = space.frequencies / math.tau
    curves = {
        name: x._replace(frequencies=hertz, loops=loops[:, :, joint])
        for joint, (name, x) in enumerate(arm.curves.items())
    }
    return replace(
        arm,
        curves=curves,
        doubts=(*arm.doubts, *noisy),
        margins=ArmMargins(float(together.gain.min()), float(together.phase.min())),
        margins_at_pose=ArmMargins(float(together.gain[0]), float(together.phase[0])),
    )


def _with_settings(arm: TunedArm, given: Mapping[str, Any], new: Mapping[str, Any]) -> TunedArm:
    """`new` over what the arm has, over `given`. The file has each joint's value by its name."""
    given = {key: plain(value) for key, value in given.items() if value is not None}
    new = {key: plain(value, digits=4) for key, value in new.items()}
    config = {**given, **arm.config}
    for key, value in new.items():
        if isinstance(value, list):
            pairs = zip(arm.robot.joint_names, value, strict=True)
            config |= {f"joint.{name}.{key}": x for name, x in pairs}
        else:
            config[key] = value
    settings = {**ControlSettings.pick(given), **arm.settings, **new}
    return replace(arm, settings=settings, config=config)
