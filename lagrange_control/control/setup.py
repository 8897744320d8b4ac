"""Everything that follows from a model and its settings. Building it is too slow for the loop."""

from lagrange_control.control.arm import arms_own_robot, loaded_robot, with_arm_payload
from lagrange_control.control.barrier import Barrier
from lagrange_control.control.guards import Guards
from lagrange_control.control.idle import Hold, Standby
from lagrange_control.control.laws.registry import find_law
from lagrange_control.control.observer import MomentumObserver
from lagrange_control.control.output import Output
from lagrange_control.control.tuning import Tuning
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.goal import Goal, Tolerances
from lagrange_control.trajectory.plan import Planner


class Setup:
    """The parts of a controller. Bad settings raise here, before anything that runs is touched."""

    tuning: Tuning
    output: Output
    arms_own: Robot | None

    def __init__(
        self,
        model: Model,
        settings: ControlSettings,
        rate: float,
        previous: "Setup | None" = None,
        *,
        clamp: bool = False,
    ) -> None:
        robot = loaded_robot(model.robot, settings)
        if previous is not None and previous.tuning.model.robot == robot:
            envelope = previous.tuning.envelope
        else:
            envelope = Envelope(model.with_robot(robot))
            envelope.model.require_invertible()
        self.arms_own = previous.arms_own if previous else arms_own_robot(model.robot, settings)
        arm_model = None
        if self.arms_own is not None:
            similar = (previous.output.arm_model if previous else None) or model
            arm_model = similar.with_robot(with_arm_payload(self.arms_own, model.robot, settings))

        self.settings = settings
        self.tuning = tuning = Tuning(envelope, settings, rate, clamp=clamp)
        self.law = find_law(settings.law, may_import=previous is None)(tuning)
        calm = tuning.for_holding()
        self.standby, self.hold, self.barrier = Standby(calm), Hold(calm), Barrier(calm)
        self.guards, self.output = Guards(tuning), Output(tuning, arm_model)
        self.observer = MomentumObserver(tuning)
        self.planner = Planner(envelope, settings)
        Goal(tuning.names, settings, Tolerances())  # checks the tolerances' joint names

    def inherit(self, previous: "Setup") -> None:
        """Take over the integrators and the last command."""
        if type(self.law) is type(previous.law):
            self.law.inherit(previous.law)
        self.hold.inherit(previous.hold)
        self.observer.inherit(previous.observer)
        self.output.inherit(previous.output)
