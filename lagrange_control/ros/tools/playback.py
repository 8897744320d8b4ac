"""Play a trajectory on a running controller, and record what the arm does."""

import time
from collections.abc import Callable

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import RunError
from lagrange_control.progress import progress
from lagrange_control.ros.tools.client import Recorder, Sample, Sender
from lagrange_control.trajectory.trajectory import Trajectory

_STILL = 0.01  # rad
_ARRIVED = 0.05  # rad: wide, since a controller with a poor model is what gets identified
_SILENCE = 2.0  # s without states
_STALL = 3.0  # s without motion, where the trajectory has some
_STOP_TIME = 0.5


def play(
    sender: Sender, recorder: Recorder, trajectory: Trajectory, keep: Callable[[list[Sample]], None]
) -> None:
    """Send the trajectory and pass the states to `keep` until it is done.

    If anything ends this early, Ctrl-C included, the arm is told to stop.
    """
    newest = recorder.batch()[-1]
    if abs(newest.table[0] - trajectory.positions[0]).max() > _ARRIVED:
        raise RunError("The arm has moved since the motion was planned. Nothing was sent.")
    recent = [newest, newest]

    def record() -> Sample:
        samples = recorder.batch(_SILENCE)
        keep(samples)
        recent[:] = recent[-1], samples[-1]
        return samples[-1]

    try:
        sender.send(trajectory)
        _follow(trajectory, record)
    except BaseException:
        recent += recorder.read()[-1:]
        sender.send(_stop(trajectory, *recent[-2:]))
        time.sleep(0.1)
        raise


def _follow(trajectory: Trajectory, record: Callable[[], Sample]) -> None:
    first = state = moved = record()

    def advance() -> None:
        nonlocal state, moved
        state = record()
        if abs(state.table[0] - moved.table[0]).max() > _STILL:
            moved = state

    for tenth in progress(range(round(10 * trajectory.duration) + 1), "Playing"):
        while state.time - first.time < tenth / 10:
            advance()
        # A second is allowed for the controller to take the trajectory in.
        since, until = moved.time - first.time, state.time - first.time - 1.0
        if until - since > _STALL and _travel(trajectory, since, until) > 2 * _ARRIVED:
            raise _not_following()
    # A speed slider can make the motion take longer than its times say.
    while state.time - moved.time < _STOP_TIME:
        advance()
    if abs(state.table[0] - trajectory.positions[-1]).max() > _ARRIVED or (
        moved is first and _travel(trajectory, 0.0, trajectory.duration) > _ARRIVED
    ):
        raise _not_following()


def _travel(trajectory: Trajectory, since: float, until: float) -> float:
    times = np.linspace(since, until, 50)
    return max(float(np.ptp(np.interp(times, trajectory.times, q))) for q in trajectory.positions.T)


def _not_following() -> RunError:
    return RunError(
        "The arm does not follow the trajectory. The controller's log says why: it may be in "
        "standby, or have refused or aborted the motion."
    )


def _stop(trajectory: Trajectory, earlier: Sample, state: Sample) -> Trajectory:
    """To rest, where a steady deceleration leads. An empty trajectory would be refused."""
    q, v = state.table[:2]
    if not np.isfinite(v).all():
        v = (q - earlier.table[0]) / max(state.time - earlier.time, 1e-3)
    # The limits may lie just outside what the trajectory visits.
    visited: Array = np.vstack([trajectory.positions, q])
    end = np.clip(q + v * _STOP_TIME / 2, visited.min(axis=0), visited.max(axis=0))
    return Trajectory([_STOP_TIME], [end], [0 * end], joint_names=trajectory.joint_names)
