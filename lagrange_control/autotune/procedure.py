"""The order of work on a simulated or a live arm: check the range, hold, probe, and brake."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.autotune.held import HeldProbe, Servos, Weighing
from lagrange_control.autotune.probe import Experiment, JointRecord, Probe
from lagrange_control.autotune.probe_range import (
    ProbeRange,
    further_poses,
    probe_unit,
    range_around,
)
from lagrange_control.collision.checker import CollisionChecker
from lagrange_control.control.live import LiveController
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import RunError, TrajectoryError
from lagrange_control.kernel import scales
from lagrange_control.kernel.modes import Mode
from lagrange_control.progress import progress
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import SIMULATORS, under_profile
from lagrange_control.settings.schema import split_key

Wait = Callable[[float], None]  # lets the controller run for this many of the arm's seconds

# What a tuning sets. Values from an earlier tuning are neither used by the probe nor kept.
TUNED = (
    "natural_frequency",
    "damping_ratio",
    "integral_ratio",
    "min_stiffness",
    "roll_off",
    "feedforward_lead",
    "velocity_lag",
    "tuned_inertia",
    "loop_delay",
    "torque_gain",
    "breakaway_friction",
    "presliding",
    "tuned_in_simulation",
)
_FASTEST, _RINGING = 0.9, 0.3  # rad/s. The tones are an oscillation too, of a third of the latter.
_UNKNOWN_DELAY = 0.01  # s
_POLL, _SETTLING, _SETTLING_TIMEOUT = 0.01, 0.5, 4.0  # s
_DRIFT, _LOOKAHEAD = 0.07, 0.15  # rad, and s over which it is foreseen
_RUNAWAY = 0.3  # rad
_AT_REST = 0.005  # rad within the settling time
_LOADED = 0.08  # of the effort limit: friction cannot hide the sign of such a weight
_SAGGING = 0.3  # rad, by which a soft servo may miss its command


class Poses(NamedTuple):
    """Further poses to weigh the arm in, or their number. `carry` has a mass hung on the tool."""

    poses: Array | int
    known_mass: float
    carry: Callable[[float], object]


@dataclass
class ProbeResult:
    """The probe's measurements. They are complete if there are no `problems`."""

    links: Model  # with the payload, and without rotors or the joints' own friction
    own: Model | None  # the arm's own, if it adds gravity
    settings: ControlSettings
    strength: Array
    unit: Array
    records: dict[int, JointRecord] = field(default_factory=dict)
    weighings: list[Weighing] = field(default_factory=list)
    servos: Servos | None = None
    problems: list[str] = field(default_factory=list)
    pose: Array | None = None
    rate: float = 0.0
    duration: float = 0.0
    was_interrupted: bool = False
    is_simulated: bool = False

    def added(self, q: Array) -> Array:
        """The torque that the arm adds to a command."""
        return 0 * q if self.own is None else self.own.gravity(q)


def links_of(robot: Robot) -> Model:
    """Its links alone, without rotors and friction."""
    zero = np.zeros(len(robot.joint_names))
    return Model(robot.with_values(armature=zero, friction=zero, damping=zero))


def untuned(given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, without the gains."""
    return {key: value for key, value in given.items() if split_key(key)[0] not in TUNED}


def probe_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of the controller that probes."""
    # The observer would take the friction that is yet to be measured for a collision.
    settings = {**untuned(given), "collision_reaction": "none"}
    interface = under_profile(given).get("command_interface", "effort")
    if interface == "effort":
        delay = max(float(given.get("loop_delay") or 0.0), _UNKNOWN_DELAY)
        return settings | {"law": f"{Probe.__module__}:{Probe.__name__}", "loop_delay": delay}
    if interface == "position":
        settings["max_tracking_error"] = given.get("max_tracking_error") or _SAGGING
    unchecked = ("goal_tolerance", "path_tolerance", "stopped_velocity_tolerance")
    return settings | dict.fromkeys(unchecked, 0.0) | {"law": "computed_torque"}


def wrong_signs(controller: LiveController, q: Array, effort: Array | None) -> str:
    """Words, if the effort that holds the arm opposes our command, which would throw it."""
    config, settings = controller.loop.config, controller.settings
    if effort is None or settings.effort_scale.setting or not config.tuning.takes_torque:
        return ""
    output, weight = config.kernel.output, config.tuning.model.gravity(q)
    is_loaded = abs(weight) > _LOADED * scales.strength(config.tuning)
    is_opposed = effort * np.sign(weight * output.scale) < -abs(weight * output.scale) / 3
    if not settings.arm_adds_gravity and (wrong := is_loaded & is_opposed).any():
        names = ", ".join(np.array(config.tuning.names)[wrong])
        return (
            f"The arm was not moved. The effort that holds {names} is opposite to our command. "
            "Reverse the sign of its command_scale, or check its axis and `gravity`. If the driver "
            "only reports the other sign, give effort_scale."
        )
    return ""


def run_probe(
    controller: LiveController, checker: CollisionChecker, wait: Wait, weighing: Poses
) -> ProbeResult:
    """Probe every joint. Whatever happens, the controller is left braking."""
    robot, loop, settings = controller.loaded_model.robot, controller.loop, controller.settings
    tuning, envelope, began = loop.config.tuning, loop.config.tuning.envelope, None
    unit, strength = probe_unit(envelope), scales.strength(tuning)
    probed = ProbeResult(links_of(robot), loop.config.arm_model, settings, strength, unit)
    probed.is_simulated = settings.profile in SIMULATORS
    usual = {"max_speed": settings.max_speed, "max_oscillation": settings.max_oscillation}
    probing = {
        "max_speed": np.minimum(_FASTEST * unit, loop.kernel.speed.bound),
        "max_oscillation": _RINGING * unit,
    }
    engaged = partial(_wait_engaged, controller, wait)
    experiment: Experiment | None = None
    held: HeldProbe | None = None

    def hold(ranges: ProbeRange, bias: Array) -> Experiment:
        controller.configure(**probing)
        law = loop.config.law
        assert isinstance(law, Probe)
        law.experiment = Experiment(loop, probed.links, ranges, bias)
        controller.engage()
        return law.experiment

    try:
        wait(_POLL)
        began, probed.pose = loop.time, loop.position
        ranges = range_around(envelope, checker, probed.pose)
        joints = range(len(unit))[::-1]
        if tuning.takes_torque:
            experiment = hold(ranges, 0 * unit)
            if _drifts(controller, ranges.pose, unit, wait):
                controller.stop("The arm drifts under its model's gravity.")
                controller.configure(**usual)
                experiment = hold(ranges, _settle(controller, ranges.pose, unit, wait))
            experiment.begin()
            for joint in progress(joints, "Tuning"):
                while experiment.joint >= joint:
                    engaged(_POLL)
        else:
            poses = further_poses(envelope, checker, ranges.pose, weighing.poses, tuning.tool)
            controller.engage()
            (held := HeldProbe(controller, ranges, engaged)).settle()
            controller.configure(**probing)
            for joint in progress(joints, "Tuning"):
                held.slide(joint)
            _weigh(held, ranges.pose, poses, weighing)
        engaged(_SETTLING)
    except RunError as error:
        probed.problems.append(str(error))
    except TrajectoryError as error:
        probed.problems.append(f"The probe's motion was refused: {error}")
    except KeyboardInterrupt:
        probed.problems.append("The probe was interrupted.")
        probed.was_interrupted = True
    finally:
        controller.stop("The probe is over.")
        controller.configure(**usual)
        if experiment is not None:
            experiment.joint = -1  # if it is engaged again, it only holds
    if probed.problems:
        with suppress(RunError, KeyboardInterrupt):  # the arm is gone, or the user will not wait
            wait(2 * _SETTLING)
        probed.problems += [x for x in controller.notices if x not in probed.problems[0]]
    if experiment is not None:
        probed.records = experiment.records()
        probed.problems += experiment.problems
    if held is not None:
        probed.records, probed.weighings, probed.servos = held.results()
    probed.duration = 0.0 if began is None else loop.time - began
    probed.rate = controller.measured_rate or controller.rate
    return probed


def _weigh(held: HeldProbe, start: Array, poses: list[Array], weighing: Poses) -> None:
    """Weigh the arm in each further pose, and then again with any known mass."""
    for mass in dict.fromkeys([0.0, weighing.known_mass]):
        if mass:
            weighing.carry(mass)
        if poses or weighing.known_mass:
            for pose in progress(poses or [start], "Weighing"):
                held.weigh(pose, mass)
            held.visit(start)
        if mass:
            weighing.carry(0.0)


def _wait_engaged(controller: LiveController, wait: Wait, seconds: float) -> None:
    wait(seconds)
    if controller.mode is not Mode.ENGAGED:
        raise RunError(controller.cause)


def _drifts(controller: LiveController, pose: Array, unit: Array, wait: Wait) -> bool:
    """Whether the soft hold is too soft for the error in gravity. The brake then finds that."""
    loop, before = controller.loop, pose
    for poll in range(1, round(_SETTLING_TIMEOUT / _POLL)):
        _wait_engaged(controller, wait, _POLL)
        cycle = controller.cycle
        assert cycle is not None
        if not within(cycle.q + _LOOKAHEAD * loop.measured()[1] - pose, _DRIFT * unit):
            return True
        if poll % round(2 * _SETTLING / _POLL) == 0:
            if within(cycle.q - before, _AT_REST * unit):
                break
            before = cycle.q
    return False


def _settle(controller: LiveController, pose: Array, unit: Array, wait: Wait) -> Array:
    """The torque beyond gravity with which the brake brings the arm to rest."""
    tuning, names = controller.loop.config.tuning, np.array(controller.joint_names)
    for _ in range(round(_SETTLING_TIMEOUT / _SETTLING)):
        positions, torques = [], []
        for _ in range(round(_SETTLING / _POLL)):
            wait(_POLL)
            cycle = controller.cycle
            assert cycle is not None
            if controller.is_open_loop or controller.mode is not Mode.STOPPED:
                raise RunError(controller.cause)
            if (away := abs(cycle.q - pose) / unit).max() > _RUNAWAY:
                raise RunError(
                    f"{names[away.argmax()]} ran away under the brake. Check the sign of its "
                    "command_scale, the profile and the payload."
                )
            positions.append(cycle.q)
            torques.append(controller.loop.torque)
        moves = np.ptp(positions, axis=0) > _AT_REST * unit
        if not moves.any():
            bias: Array = np.mean(torques - tuning.model.gravity(np.array(positions)), axis=0)
            return bias
    raise RunError(
        f"{', '.join(names[moves])} did not come to rest under the brake. Let go of the arm, and "
        "check the profile, the payload and command_scale."
    )
