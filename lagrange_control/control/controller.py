"""Controller: states in, safe commands out."""

import math
import threading
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_numbers, as_pose
from lagrange_control.control.arm import DEFAULT_RATE
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.loop import Loop, Mode
from lagrange_control.control.setup import Setup
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, TrajectoryError
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import group_under_profile
from lagrange_control.trajectory.goal import Goal, Outcome, Tolerances
from lagrange_control.trajectory.trajectory import Trajectory


class Controller:
    """A control law inside the safety layer. The settings are keyword arguments.

    With the profile `simulation` it engages at once and holds the arm where it finds it. With any
    other it starts in standby. One thread may step while others call the rest: their slow work
    does not hold it up.
    """

    def __init__(self, model: Model, **settings: Any) -> None:
        if not isinstance(model, Model):
            raise InputError(f"Controller takes a Model, not {model!r}.")
        checked = group_under_profile(ControlSettings, settings)
        self.model = model
        self.joint_names = model.joint_names
        self._shape = (len(model.joint_names),)
        self._assumed_rate = DEFAULT_RATE
        mode = Mode.ENGAGED if checked.profile == "simulation" else Mode.STANDBY
        self._loop = Loop(Setup(model, checked, checked.rate or DEFAULT_RATE), mode)
        self._lock, self._configuring = threading.RLock(), threading.RLock()
        self._time_shift = 0.0  # keeps our time from running backwards when the caller's does

    @property
    def settings(self) -> ControlSettings:
        """The settings, as attributes."""
        return self._loop.setup.settings

    @property
    def rate(self) -> float:
        """The control rate that the gains are made for, in Hz."""
        return self._loop.setup.tuning.rate

    @property
    def patience(self) -> float:
        """How long states may be missing, in seconds."""
        return self.settings.state_timeout + 1 / self.rate

    @property
    def loaded_model(self) -> Model:
        """The model that the law uses: `model`, with the payload and the profile's rotors."""
        return self._loop.setup.tuning.model

    @property
    def gains(self) -> tuple[Array, Array, Array]:
        """Kp, Kd and Ki for each joint, in units of acceleration."""
        tuning = self._loop.setup.tuning
        return tuning.kp.copy(), tuning.kd.copy(), tuning.ki.copy()

    @property
    def mode(self) -> Mode:
        """Standby, engaged or stopped. It compares equal to those words."""
        return self._loop.mode

    @property
    def cause(self) -> str:
        """Why the controller is in this mode."""
        return self._loop.cause

    @property
    def cycle(self) -> Cycle | None:
        """The state, reference and errors of the last step."""
        return self._loop.cycle

    @property
    def dropped_samples(self) -> int:
        """How many samples were impossible."""
        return self._loop.states.dropped

    @property
    def external_torque(self) -> Array:
        """The estimated torque that the world puts on each joint."""
        return self._loop.setup.observer.torque.copy()

    @property
    def external_wrench(self) -> Array:
        """The same as a force and a moment at the tool's origin, in the root link's axes."""
        cycle = self._loop.cycle
        return np.zeros(6) if cycle is None else self._loop.setup.observer.wrench(cycle.q)

    @property
    def estimates(self) -> dict[str, float]:
        """What an adaptive law has learnt, by name."""
        with self._lock:
            return self._loop.setup.law.estimates()

    def step(self, t: float, q: ArrayLike, v: ArrayLike | None = None) -> Array:
        """The command for the state at time t, with every limit applied.

        Velocities that are None or NaN are estimated. An impossible sample is dropped, and gets
        the last command again. A pause beyond `state_timeout` aborts the motion.
        """
        position, velocity = self._state(q, "q"), None if v is None else self._state(v, "v")
        if not isinstance(t, Real) or not math.isfinite(t):
            raise InputError(f"The time must be a finite number, not {t!r}.")
        with self._lock:
            loop, now = self._loop, t + self._time_shift
            if loop.cycle is not None and now < loop.cycle.t:
                now = loop.cycle.t + 1 / self.rate
                self._time_shift = now - t
            is_late = loop.cycle is not None and now - loop.cycle.t > self.patience
            # A motion that was given during a pause may start after it, if the arm stayed put.
            if is_late and not loop.follower.can_start_at(position):
                loop.lose_feedback("The steps were interrupted.")
            if loop.sense(now, position, velocity):
                loop.follower.begin_waiting(now)
                answer = loop.act(now)
                loop.settle()
                return answer
            if is_late:
                command = loop.coast("The states are impossible.")
            else:
                command = loop.setup.output.repeat()
        if command is None:
            raise InputError(f"The first position must be finite, not {position.tolist()}.")
        return command

    def _state(self, values: ArrayLike, name: str) -> Array:
        state = np.array(as_numbers(values, name), ndmin=1)
        if state.shape != self._shape:
            raise InputError(f"{name} must have shape {self._shape}, not {state.shape}.")
        return state

    def coast(self) -> Array | None:
        """The command while states are missing: gravity alone, or None before the first state.

        The motion is aborted, and the next step holds the arm wherever it then is.
        """
        with self._lock:
            return self._loop.coast("The states stopped.")

    def follow(
        self,
        trajectory: Trajectory,
        *,
        start: float | None = None,
        tolerances: Tolerances | None = None,
    ) -> Goal:
        """Replace the motion. Time zero of the trajectory is the next step, or `start`.

        Raises TrajectoryError, and the old motion goes on, if the arm cannot follow it. Before
        the first step the arm's position is unknown, so that step raises instead.
        """
        if not isinstance(trajectory, Trajectory):
            raise TrajectoryError(f"follow takes a Trajectory, not {type(trajectory).__name__}.")
        if start is not None and not (isinstance(start, Real) and math.isfinite(start)):
            raise TrajectoryError(f"The start must be a finite time, not {start!r}.")
        if not isinstance(tolerances, Tolerances | None):
            raise TrajectoryError(f"The tolerances must be a Tolerances, not {tolerances!r}.")
        loop = self._loop
        goal = Goal(self.joint_names, self.settings, tolerances or Tolerances())
        origin = None if start is None else start + self._time_shift
        with self._lock:
            self._require_ready()
            if loop.cycle is None:
                loop.setup.planner.prepare(trajectory, self.model.robot.values("nearest_zero"))
                loop.follower.end(Outcome.PREEMPTED, "A newer trajectory replaced this one.")
                loop.follower.wait(goal, lambda now: self._start(trajectory, goal, origin, now))
                return goal
        self._start(trajectory, goal, origin)
        return goal

    def _start(
        self, trajectory: Trajectory, goal: Goal, origin: float | None, first_step: float = 0.0
    ) -> None:
        loop = self._loop

        def next_step() -> float:
            self._require_ready()
            loop.anchor(loop.cycle.t if loop.cycle else first_step)
            if loop.cycle is None:
                return first_step
            return loop.cycle.t + (1 / self.rate if origin is None else 0.0)

        with self._lock:
            now = next_step()
            here = loop.follower.reference.sample(now if origin is None else max(now, origin))[0]
        plan = loop.setup.planner.prepare(trajectory, here, 0.0 if origin is None else now - origin)
        with self._lock:
            loop.follower.start(plan, goal, next_step(), origin)

    def set_target(self, pose: ArrayLike) -> None:
        """Give a Cartesian law the tool's 4 × 4 target pose, in the root link's frame."""
        target = as_pose(pose)
        with self._lock:
            self._require_ready()
            if self._loop.cycle is None:
                self._loop.follower.end(Outcome.PREEMPTED, "A target pose replaced the trajectory.")
                self._loop.follower.wait(None, lambda now: self._loop.aim(now, target))
            else:
                self._loop.aim(self._loop.cycle.t, target)

    def _require_ready(self) -> None:
        if self.mode is not Mode.ENGAGED:
            cause = f" {self.cause}" if self.cause else ""
            raise TrajectoryError(f"The controller's mode is {self.mode}. Engage it first.{cause}")
        if not self._loop.law.follows_trajectories:
            raise TrajectoryError(f"The law {self.settings.law} follows no trajectories.")
        if self._loop.blind:
            raise TrajectoryError("No states are arriving.")

    def cancel(self, goal: Goal | None = None) -> None:
        """Brake smoothly and hold. With a `goal`, only if that is the one running."""
        with self._lock:
            if goal in (None, self._loop.follower.goal):
                self._loop.cancel()

    def engage(self) -> None:
        """Run the law, from wherever the arm is."""
        self._enter(Mode.ENGAGED, "")

    def standby(self, cause: str = "Standby was requested.") -> None:
        """Command gravity and damping only."""
        self._enter(Mode.STANDBY, cause)

    def stop(self, cause: str = "A stop was requested.") -> None:
        """Brake and hold, and refuse motions until engaged again."""
        self._enter(Mode.STOPPED, cause)

    def _enter(self, mode: Mode, cause: str) -> None:
        with self._lock:
            self._loop.enter(mode, cause)

    def configure(self, **settings: Any) -> None:
        """Change settings while running, without a torque step. If this raises, none changes."""
        with self._configuring:
            self._apply(self.settings.changed_live(settings), clamp=False)

    def _apply(self, settings: ControlSettings, *, clamp: bool) -> None:
        rate = settings.rate or self._assumed_rate
        setup = Setup(self.model, settings, rate, self._loop.setup, clamp=clamp)
        with self._lock:
            self._loop.retune(setup)
