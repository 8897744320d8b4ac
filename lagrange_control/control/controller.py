"""Controller: states in, safe commands out."""

import math
import threading
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_numbers, as_pose, as_vector
from lagrange_control.control.arm import DEFAULT_RATE
from lagrange_control.control.command import Command
from lagrange_control.control.config import Config, build_config
from lagrange_control.control.contact import GuardedMove, check_wrench
from lagrange_control.control.loop import Loop, Send
from lagrange_control.control.registry import with_law_named
from lagrange_control.control.requests import Requests
from lagrange_control.control.timeline import RateMeter
from lagrange_control.control.weighing import Weighing
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, TrajectoryError
from lagrange_control.kernel.modes import Event, Mode
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import group_under_profile
from lagrange_control.trajectory.goal import Goal, Tolerances
from lagrange_control.trajectory.trajectory import Trajectory


class Controller:
    """A control law inside the safety layer. The settings are keyword arguments.

    With the profile `simulation` it engages at once and holds the arm where it finds it. With any
    other it starts in standby. One thread may step while others call the rest: their slow work
    does not hold it up, and requests take effect in the order in which they were made.
    """

    _RATE_UNTIL_MEASURED = DEFAULT_RATE

    def __init__(self, model: Model, **settings: Any) -> None:
        if not isinstance(model, Model):
            raise InputError(f"Controller takes a Model, not {model!r}.")
        checked = group_under_profile(ControlSettings, with_law_named(settings))
        self.model = model
        self.joint_names = model.joint_names
        self._shape = (len(model.joint_names),)
        self._is_running = False  # on a live arm: in `run`, or in a node
        self._weigher: threading.Thread | None = None
        self._begin(build_config(model, checked, checked.rate or DEFAULT_RATE))

    def _begin(self, config: Config) -> None:
        self._loop = Loop(config)
        self._requests = Requests(self.model.robot, self._loop)
        self._meter, self._streams = RateMeter(), self._requests.streams
        self._lock, self._configuring = self._requests.lock, threading.RLock()
        self._time_shift = 0.0  # keeps our time from running backwards when the caller's does

    def _start_anew(self, settings: ControlSettings) -> None:
        previous = self._loop.config if settings is self.settings else None
        config = build_config(self.model, settings, settings.rate or DEFAULT_RATE, previous)
        self.standby("The controller was reset.")
        self._begin(config)

    def reset(self) -> None:
        """Start a new episode: end the motion or the stop, and forget what was learnt.

        The settings stay. The next step may have any time and position, as for a new controller.
        Within `run`, it engages instead, and holds the arm where it is without a torque step.
        """
        if not self._is_running:
            self._start_anew(self.settings)
            return
        with self._configuring:
            new = build_config(self.model, self.settings, self.rate, self._loop.config).machine
            with self._lock:
                self.standby("The controller was reset.")
                for path, state in self._loop.config.machine.state.items():
                    if path.startswith(("law.", "softening.")):
                        state[...] = new.state[path]
                self.engage()

    @property
    def settings(self) -> ControlSettings:
        """The settings, as attributes."""
        return self._loop.config.settings

    @property
    def rate(self) -> float:
        """The rate that the gains are made for, in Hz: the setting, until another is measured."""
        return self._loop.config.tuning.rate

    @property
    def state_timeout(self) -> float:
        """How long states may be missing, in seconds: the setting, plus one period."""
        return self._loop.config.tuning.state_timeout

    @property
    def loaded_model(self) -> Model:
        """The model that the law uses: `model`, with the payload and the profile's rotors."""
        return self._loop.config.tuning.model

    @property
    def gains(self) -> tuple[Array, Array, Array]:
        """Kp, Kd and Ki for each joint, in units of acceleration."""
        tuning, share = self._loop.config.tuning, self._loop.kernel.softening.lasting
        return share**2 * tuning.kp, share * tuning.kd, share**3 * tuning.ki

    @property
    def limits(self) -> dict[str, Array]:
        """Each joint's largest `error`, `speed` and `effort`. It is infinite where none holds."""
        config = self._loop.config
        tolerance = self.settings.path_tolerance.resolve(self.joint_names)
        error = config.kernel.tracking_error.bound if config.law.is_stiff else np.inf
        return {
            "error": np.minimum(error, np.where(tolerance > 0, tolerance, np.inf)),
            "speed": config.kernel.speed.bound.copy(),
            "effort": config.tuning.envelope.effort.copy(),
        }

    @property
    def mode(self) -> Mode:
        """Standby, engaged or stopped. It compares equal to those words."""
        return self._loop.status[0]

    @property
    def cause(self) -> str:
        """Why the controller is in this mode, and then its `notices`."""
        return " ".join(filter(None, (self._loop.status[1], *self.notices)))

    @property
    def notices(self) -> tuple[str, ...]:
        """The faults that it is working round, such as wrong velocities or ringing."""
        with self._lock:
            return self._loop.notices()

    @property
    def margins(self) -> dict[str, float]:
        """How near each monitor is to stopping the arm, by name: 0 is calm, and at 1 it trips."""
        with self._lock:
            return {name: float(x) for name, x in self._loop.config.margins.items()}

    @property
    def is_open_loop(self) -> bool:
        """Whether a joint gets no feedback. Hand the arm to its driver's own control then."""
        return bool(self._loop.kernel.is_open_loop)

    @property
    def cycle(self) -> Cycle | None:
        """The state, reference and errors of the last step."""
        return self._loop.cycle

    @property
    def dropped_samples(self) -> int:
        """How many samples were impossible."""
        return int(self._loop.kernel.estimator.dropped)

    @property
    def external_torque(self) -> Array:
        """The estimated torque that the world puts on each joint."""
        return self._loop.kernel.observer.torque.copy()

    @property
    def external_wrench(self) -> Array:
        """The same as a force and a moment at the tool's origin, in the root link's axes.

        While a force–torque sensor's readings come, it is theirs.
        """
        cycle, loop = self.cycle, self._loop
        return np.zeros(6) if cycle is None else loop.force_sensor.wrench(loop.config, cycle).copy()

    @property
    def estimates(self) -> dict[str, float]:
        """What an adaptive law has learnt, by name."""
        with self._lock:
            return self._loop.config.law.estimates()

    def step(
        self, t: float, q: ArrayLike, v: ArrayLike | None = None, effort: ArrayLike | None = None
    ) -> Any:
        """The command for the state at time t, with every limit applied.

        It is an array of torques or, under `mit` and `position`, a `MotorCommand`. `effort` is the
        motors' whole measured torque, which the observer then uses in place of the commands.
        Velocities that are None or NaN are estimated. An impossible sample is dropped, and gets
        the last command again. A pause beyond `state_timeout` aborts the motion.
        """
        position, velocity = self._state(q, "q"), None if v is None else self._state(v, "v")
        measured = None if effort is None else self._state(effort, "effort")
        if not (type(t) is float or isinstance(t, Real)) or not math.isfinite(t):
            raise InputError(f"The time must be a finite number, not {t!r}.")
        commands: list[Command] = []
        with self._lock:
            loop, now = self._loop, t + self._time_shift
            if loop.last and now < loop.time:
                now = loop.time + 1 / self.rate
                self._time_shift = now - t
            self._step(now, position, velocity, commands.append, effort=measured)
        if not commands:
            raise InputError(f"The first position must be finite, not {position.tolist()}.")
        return commands[0]

    def _step(
        self,
        t: float,
        q: Array,
        v: Array | None,
        send: Send,
        obeyed: bool = True,
        effort: Array | None = None,
    ) -> bool:
        """One step of the loop, and new gains if the rate calls for them."""
        loop = self._loop
        if not loop.step(t, q, v, send, obeyed, effort):
            return False
        self._meter.tick(t)
        tuning = loop.config.tuning
        is_stale = self._rate_for(tuning.rate) != tuning.rate
        # The loop never waits for a change of settings. It tries again on the next state.
        if is_stale and self._configuring.acquire(blocking=False):
            try:
                self._apply(self.settings, tuning.rate, clamp=True)
            except Exception as error:  # from a law of another package
                loop.handle(Event.FAULT, f"The law failed: {error!r}")
            finally:
                self._configuring.release()
        return True

    def _rate_for(self, assumed: float) -> float:
        measured = self._meter.rate
        if measured is None or abs(measured - assumed) <= 0.15 * measured:
            return assumed
        return float(f"{measured:.2g}")

    def _state(self, values: ArrayLike, name: str) -> Array:
        if type(values) is np.ndarray and values.dtype == float and values.shape == self._shape:
            return values
        state = np.array(as_numbers(values, name), ndmin=1)
        if state.shape != self._shape:
            raise InputError(f"{name} must have shape {self._shape}, not {state.shape}.")
        return state

    def coast(self) -> Any:
        """The command while states are missing: gravity, or None before the first state.

        The motion is aborted, and the next step holds the arm wherever it then is.
        """
        with self._lock:
            self._requests.supersede()
            return self._loop.coast("The states stopped.")

    def follow(
        self,
        trajectory: Trajectory,
        *,
        start: float | None = None,
        tolerances: Tolerances | None = None,
        stream: bool | None = None,
    ) -> Goal:
        """Replace the motion. Time zero of the trajectory is the next step, or `start`.

        Raises TrajectoryError, and the old motion goes on, if the arm cannot follow it. Before
        the first step the arm's position is unknown, so that step raises instead.

        One that replaces a running or just-ended motion is part of a stream, and is limited, not
        refused. `stream=False` makes it a plan all the same, and `stream=True` always a stream.
        """
        if start is not None and not (isinstance(start, Real) and math.isfinite(start)):
            raise TrajectoryError(f"The start must be a finite time, not {start!r}.")
        origin = None if start is None else start + self._time_shift
        ticket = self._requests.ticket()
        return self._requests.follow(ticket, trajectory, origin, tolerances, stream)

    def move_to(
        self,
        target: ArrayLike,
        *,
        straight: bool = False,
        tolerances: Tolerances | None = None,
        **limits: Any,
    ) -> Goal:
        """Go to joint positions, or take the tool to a 4 × 4 pose in the root link's frame.

        The joints move in proportion or, if `straight`, the tool moves along a line. `limits` are
        the options of `retime`, in place of `move_speed`. An arm that is moving stops first.
        A move that is out of reach or blocked raises, as in `follow`. It plans no way around.
        """
        return self._requests.move(self._requests.ticket(), target, straight, tolerances, limits)

    def set_joint_target(self, q: ArrayLike, velocity: ArrayLike | None = None) -> Goal:
        """Make for these joint positions, within every limit. The newest target wins.

        Call it once, or as a stream at any rate from 3 Hz on, whose velocity is estimated unless it
        is given. A target past a position limit is clamped, with a warning.
        """
        size = self._shape[0]
        target = as_vector(q, size, "The target")
        speed = None if velocity is None else as_vector(velocity, size, "The velocity")
        return self._requests.steer(
            self._streams.new_goal(), self._streams.to_joints, target, speed
        )

    def set_target(
        self, pose: ArrayLike, twist: ArrayLike | None = None, wrench: ArrayLike | None = None
    ) -> Goal:
        """Take the tool to a 4 × 4 pose in the root link's frame, once or as a stream.

        `twist` is the target's own velocity, linear first and in the root link's axes. Without it,
        that is estimated. The goal succeeds when the tool has arrived. The tool exerts `wrench`,
        as in `set_wrench`, until the next target.
        """
        target, loop = as_pose(pose), self._loop
        speed = None if twist is None else as_vector(twist, 6, "The twist")
        push = None if wrench is None else as_vector(wrench, 6, "The wrench")
        with self._lock:
            if push is not None:
                check_wrench(loop.config, push)
            goal = self._streams.new_goal(for_pose=True)
            self._requests.steer(goal, self._streams.to_pose, target, speed)
            if push is not None:
                self._streams.exert(push)
            elif loop.contact is not None and not loop.contact.is_persistent:
                loop.contact.release()
        return goal

    def set_wrench(self, wrench: ArrayLike, *, tool_axes: bool = False) -> None:
        """Exert a force and a moment at the tool's origin, beside any motion. Zeros end that.

        It is in the root link's axes or the tool's, and needs the law `cartesian_impedance`. Along
        axes without stiffness it is regulated, and along the others it is added to the spring.
        """
        push = as_vector(wrench, 6, "The wrench")
        with self._lock:
            self._requests.require_ready()
            check_wrench(self._loop.config, push)
            self._loop.handle(Event.MOVE)
            self._streams.exert(push, tool_axes=tool_axes, persistent=True)

    def move_until_contact(
        self,
        direction: ArrayLike,
        *,
        force: float = 10.0,
        speed: float | None = None,
        distance: float | None = None,
    ) -> GuardedMove:
        """Move the tool along x, y, z in the root link's axes, until `force` N resist it.

        `speed` and `distance` default to `approach_speed` and `approach_distance`.
        """
        loop, settings = self._loop, self.settings
        speed = settings.approach_speed if speed is None else speed
        distance = settings.approach_distance if distance is None else distance
        bounds = as_vector([force, speed, distance], 3, "The force, speed and distance").tolist()
        move = GuardedMove(loop.config, as_vector(direction, 3, "The direction"), *bounds)
        self._requests.steer(move, self._streams.until_contact)
        return move

    def set_measured_wrench(self, reading: ArrayLike, link: str = "", topic: str = "") -> None:
        """Give a force–torque sensor's reading: the wrench on it, in the axes of `link`.

        That defaults to `tool_link`. The bias and the tool's weight are removed here. The arm's
        own sensor, which the profile knows by `link` or `topic`, is read as its maker defines it.
        """
        values, loop = as_vector(reading, 6, "The measured wrench"), self._loop
        with self._lock:
            if (cycle := loop.cycle) is not None:
                is_busy = loop.contact is not None and loop.contact.has_started
                loop.force_sensor.take(loop.config, cycle, values, link, is_busy, topic)

    def tare(self) -> None:
        """Measure the force sensor's bias anew, in the next 0.1 s. The tool must touch nothing."""
        with self._lock:
            if self._loop.contact is not None and self._loop.contact.has_started:
                raise InputError("The sensor cannot be tared within a second of exerting a force.")
            self._loop.force_sensor.tare()

    def weigh(self) -> Weighing:
        """Find the mass and the centre of the tool's load, and take it as the payload.

        The tool moves to and fro by about 4 cm, for 4 s. The arm must be at rest, with the load
        clear of everything. It works best with a tuned or identified model.
        """
        goal = Weighing(self._loop, self._take_weight)
        self._requests.weigh(self._requests.ticket(), goal)
        return goal

    def _take_weight(self, goal: Weighing) -> None:
        """The loop calls this until the goal ends. A loop in real time must not wait for it."""

        def take() -> None:
            if self._configuring.acquire(blocking=False):
                try:
                    goal._conclude(self.configure)
                finally:
                    self._configuring.release()

        if not self._is_running:
            take()
        elif not (self._weigher and self._weigher.is_alive()):
            self._weigher = threading.Thread(target=take)
            self._weigher.start()

    def jog(self, twist: ArrayLike, *, tool_axes: bool = False) -> Goal:
        """Move the tool at a twist, in the root link's axes or its own, while calls keep coming."""
        speed, goal = as_vector(twist, 6, "The twist"), self._streams.new_goal(for_pose=True)
        return self._requests.steer(goal, self._streams.jog, speed, tool_axes)

    def cancel(self, goal: Goal | None = None) -> None:
        """Slow down smoothly and hold. With a `goal`, only if that is the one running."""
        with self._lock:
            if goal is None:
                self._requests.supersede()
            if goal in (None, self._loop.goals.current):
                self._loop.cancel()

    def engage(self) -> None:
        """Run the law, from wherever the arm is."""
        self._requests.change_mode(Event.ENGAGE, "")

    def standby(self, cause: str = "Standby was requested.") -> None:
        """Command gravity and damping only."""
        self._requests.change_mode(Event.STANDBY, cause)

    def stop(self, cause: str = "A stop was requested.") -> None:
        """Brake and hold, and refuse motions until engaged again."""
        self._requests.change_mode(Event.STOP, cause)

    def configure(self, **settings: Any) -> None:
        """Change settings while running, without a torque step. If this raises, none changes."""
        with self._configuring:
            new = self.settings.changed_live(with_law_named(settings))
            is_guess = new.rate is None and self._meter.rate is None
            rate = self.rate if new.rate == self.settings.rate else new.rate
            clamp = is_guess and self._RATE_UNTIL_MEASURED < DEFAULT_RATE
            gains = attrgetter("natural_frequency", "damping_ratio", "rate")
            clamp |= bool(self._loop.config.tuning.is_clamped) and gains(new) == gains(
                self.settings
            )
            self._apply(new, rate or self._RATE_UNTIL_MEASURED, clamp=clamp)

    def _apply(self, settings: ControlSettings, rate: float, *, clamp: bool) -> None:
        loop = self._loop
        config = build_config(self.model, settings, self._rate_for(rate), loop.config, clamp=clamp)
        with self._lock:
            loop.reconfigure(config)
