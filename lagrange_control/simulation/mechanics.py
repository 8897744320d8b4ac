"""The simulated arm's physics, from the motors' command to the sensors' reading."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import SettingError
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.simulation.gears import Gears
from lagrange_control.simulation.integrator import Integrator
from lagrange_control.simulation.motors import Motors
from lagrange_control.tracing.trace import Part, branch

_TURN_PER_STEP = 0.01  # rad: keeps a whipping triple pendulum's energy to 1e-8 a second
_PHASE_PER_STEP = 0.8  # rad of the fastest mode: the step is stable up to 2
_HIGHEST_RATE = 50_000.0  # Hz, for fast joints and stiff commands: no motor's loop is faster
_RUNAWAY_SPEED = 1e5


class Mechanics(Part):
    """Motors, gears and links. `step` and `sense` are traced, and run on a tape."""

    left: float  # s that are still to be simulated, or NaN once the motion has diverged
    external: Array  # the torque of pushes and contacts on the links
    is_commanded: float
    weight: Array  # the torque that holds the arm until the first command
    effort: Array
    draws: Array  # standard normal numbers, for the noise
    reading: Array  # the rows of position, velocity and effort

    def __init__(self, model: Model, true: Model, settings: PlantSettings) -> None:
        names, share = model.joint_names, 1 - settings.arm_adds_friction
        self.gears = None
        if settings.gear_frequency.resolve(names).any():
            self.gears = Gears(true, settings)
        elif settings.backlash.resolve(names).any() or settings.gear_error.resolve(names).any():
            raise SettingError(
                "backlash and gear_error need flexible gears. Set gear_frequency, or geared."
            )
        self.link_model = true if self.gears is None else self.gears.links
        self.links = Integrator(self.link_model, share, settings.stiction_ratio)
        self.motors = Motors(model, true, settings)
        if self.gears is not None:
            self.motors.mobility = 1 / self.gears.rotors
        self.reads_link = float(settings.link_encoder)
        noises = settings.position_noise, settings.velocity_noise, settings.effort_noise
        self.noise = np.array([noise.resolve(names) for noise in noises])
        self.left = self.is_commanded = 0.0
        self.external, self.weight, self.effort = np.zeros((3, len(names)))
        self.draws, self.reading = np.zeros((2, 3, len(names)))

    def motor_state(self) -> tuple[Array, Array]:
        """θ and θ̇, which with rigid gears are the links' too."""
        if self.gears is None:
            return self.links.q, self.links.v
        return self.gears.theta, self.gears.speed

    def place(self, position: Array, velocity: Array) -> None:
        """Put the encoders' side here, with the gears at their static deflection."""
        theta = q = position
        if self.gears is not None:
            theta, q = self.gears.at_rest(position, bool(self.reads_link))
            self.gears.theta[...], self.gears.speed[...] = theta, velocity
        self.links.q[...], self.links.v[...] = q, velocity
        weight = self.link_model.unchecked.gravity(position) * (self.motors.limit > 0)
        self.weight[...] = weight / self.motors.gain
        self.motors.hold(theta, self.weight)

    def step(self) -> None:
        """Take as much of the time `left` as one step can. Call it until none is left."""
        links, gears, motors = self.links, self.gears, self.motors
        theta, speed = self.motor_state()
        rate = np.maximum(abs(links.v).max() / _TURN_PER_STEP, motors.pace(speed) / _PHASE_PER_STEP)
        rate = np.minimum(rate, _HIGHEST_RATE)
        if gears is not None:
            rate = np.maximum(rate, gears.pace / _PHASE_PER_STEP)
        h = self.left / np.maximum(-np.floor(1e-9 - self.left * rate), 1)

        halfway = theta + h / 2 * speed
        torque = motors.gain * motors.torque(halfway, speed) + motors.cogging(halfway)
        on_links, load = (torque, torque) if gears is None else gears.torques(links.q, links.v, h)
        links.step(on_links, self.external, h)

        def go_on() -> None:
            motors.wind(halfway, h)
            if gears is not None:
                gears.turn(torque, load, h)
            is_sound = abs(links.v).sum() + abs(self.motor_state()[1]).sum() < _RUNAWAY_SPEED
            self.left = np.where(is_sound, self.left - h, np.nan)  # type: ignore[assignment]

        branch(links.tries == 0, go_on)

    def sense(self) -> None:
        """Work out the motors' `effort`, and the sensors' `reading`."""
        (theta, speed), steps = self.motor_state(), self.motors.resolution
        self.effort = np.where(self.is_commanded > 0, self.motors.torque(theta, speed), self.weight)
        position = np.where(self.reads_link > 0, self.links.q, theta)
        q, v, effort = np.stack([position, speed, self.effort]) + self.noise * self.draws
        rows = steps.position(steps.counted(q)), steps.velocity(v), steps.effort(effort)
        self.reading = np.stack(rows)
