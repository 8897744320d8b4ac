"""The order of work on a simulated or a live arm: check the range, hold, probe, and brake."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.autotune.probe import Experiment, JointRecord, Probe
from lagrange_control.autotune.probe_range import ProbeRange, probe_unit, range_around
from lagrange_control.collision.checker import CollisionChecker
from lagrange_control.control.live import LiveController
from lagrange_control.control.modes import Mode
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import RunError
from lagrange_control.kernel import scales
from lagrange_control.progress import progress
from lagrange_control.settings.control import ControlSettings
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
)
_FASTEST, _RINGING = 0.9, 0.3  # rad/s. The tones are an oscillation too, of a third of the latter.
_UNKNOWN_DELAY = 0.01  # s
_POLL, _SETTLING, _SETTLING_TIMEOUT = 0.01, 0.5, 4.0  # s
_DRIFT, _LOOKAHEAD = 0.07, 0.15  # rad, and s over which it is foreseen
_RUNAWAY = 0.3  # rad
_AT_REST = 0.005  # rad within the settling time


@dataclass
class ProbeResult:
    """The probe's measurements. They are complete if there are no `problems`."""

    links: Model  # with the payload, and without rotors or the joints' own friction
    own: Model | None  # the arm's own, if it adds gravity
    settings: ControlSettings
    strength: Array
    unit: Array
    records: dict[int, JointRecord] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    pose: Array | None = None
    rate: float = 0.0
    duration: float = 0.0
    was_interrupted: bool = False

    def added(self, q: Array) -> Array:
        """The torque that the arm adds to a command."""
        return 0 * q if self.own is None else self.own.gravity(q)


def untuned(given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, without the gains."""
    return {key: value for key, value in given.items() if split_key(key)[0] not in TUNED}


def probe_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of the controller that probes."""
    law = f"{Probe.__module__}:{Probe.__name__}"
    delay = max(float(given.get("loop_delay") or 0.0), _UNKNOWN_DELAY)
    # The observer would take the friction that is yet to be measured for a collision.
    return {**untuned(given), "law": law, "loop_delay": delay, "collision_reaction": "none"}


def run_probe(controller: LiveController, checker: CollisionChecker, wait: Wait) -> ProbeResult:
    """Probe every joint. Whatever happens, the controller is left braking."""
    robot, loop = controller.loaded_model.robot, controller.loop
    zero = np.zeros(len(robot.joint_names))
    links = Model(robot.with_values(armature=zero, friction=zero, damping=zero))
    settings, began = controller.settings, None
    usual = {"max_speed": settings.max_speed, "max_oscillation": settings.max_oscillation}
    unit = probe_unit(loop.config.tuning.envelope)
    strength, experiment = scales.strength(loop.config.tuning), None
    probed = ProbeResult(links, loop.config.arm_model, settings, strength, unit)
    probing = {
        "max_speed": np.minimum(_FASTEST * unit, loop.kernel.speed.bound),
        "max_oscillation": _RINGING * unit,
    }

    def hold(ranges: ProbeRange, q: Array, bias: Array) -> Experiment:
        controller.configure(**probing)
        law = loop.config.law
        assert isinstance(law, Probe)
        law.experiment = Experiment(loop, links, ranges, q, bias)
        controller.engage()
        return law.experiment

    try:
        wait(_POLL)
        cycle = controller.cycle
        assert cycle is not None
        began, probed.pose = cycle.t, cycle.q
        ranges = range_around(loop.config.tuning.envelope, checker, cycle.q)
        experiment = hold(ranges, cycle.q, zero)
        if _drifts(controller, cycle.q, unit, wait):
            controller.stop("The arm drifts under its model's gravity.")
            controller.configure(**usual)
            experiment = hold(ranges, *_settle(controller, ranges.pose, unit, wait))
        experiment.begin()
        for joint in progress(range(len(zero))[::-1], "Tuning"):
            while experiment.joint >= joint:
                _wait_engaged(controller, wait, _POLL)
        _wait_engaged(controller, wait, _SETTLING)
    except RunError as error:
        probed.problems.append(str(error))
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
    if experiment is not None and began is not None:
        probed.records = experiment.records()
        probed.problems += experiment.problems
        probed.duration = loop.time - began
    probed.rate = controller.measured_rate or controller.rate
    return probed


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


def _settle(
    controller: LiveController, pose: Array, unit: Array, wait: Wait
) -> tuple[Array, Array]:
    """Where the brake brings the arm to rest, and the torque beyond gravity that holds it there."""
    tuning, names = controller.loop.config.tuning, np.array(controller.joint_names)
    for _ in range(round(_SETTLING_TIMEOUT / _SETTLING)):
        positions, torques = [], []
        for _ in range(round(_SETTLING / _POLL)):
            wait(_POLL)
            snapshot = controller.loop.snapshot
            assert snapshot.cycle is not None and snapshot.torque is not None
            if snapshot.is_open_loop or snapshot.mode is not Mode.STOPPED:
                raise RunError(controller.cause)
            if (away := abs(snapshot.cycle.q - pose) / unit).max() > _RUNAWAY:
                raise RunError(
                    f"{names[away.argmax()]} ran away under the brake. Check the sign of its "
                    "command_scale, the profile and the payload."
                )
            positions.append(snapshot.cycle.q)
            torques.append(snapshot.torque)
        moves = np.ptp(positions, axis=0) > _AT_REST * unit
        if not moves.any():
            gravity = tuning.model.gravity(np.array(positions))
            return positions[-1], np.mean(torques - gravity, axis=0)
    raise RunError(
        f"{', '.join(names[moves])} did not come to rest under the brake. Let go of the arm, and "
        "check the profile, the payload and command_scale."
    )
