"""Everything that follows from a model and its settings. Building it is too slow for the loop."""

from lagrange_control.control.arm import compensated_robot, loaded_robot
from lagrange_control.control.barrier import Barrier
from lagrange_control.control.guards import Guards
from lagrange_control.control.idle import Hold, Standby
from lagrange_control.control.laws.registry import find_law
from lagrange_control.control.observer import MomentumObserver
from lagrange_control.control.output import Output
from lagrange_control.control.tuning import Tuning
from lagrange_control.dynamics.model import Model
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.goal import Goal, Tolerances
from lagrange_control.trajectory.plan import Planner


class Setup:
    """The parts of a controller. Bad settings raise here, before anything that runs is touched."""

    tuning: Tuning
    output: Output

    def __init__(
        self, model: Model, settings: ControlSettings, rate: float, previous: "Setup | None" = None
    ) -> None:
        robot = loaded_robot(model.robot, settings)
        if previous is not None and previous.tuning.model.robot == robot:
            envelope = previous.tuning.envelope
        else:
            envelope = Envelope(model.with_robot(robot))
            envelope.model.require_invertible()
        compensated = compensated_robot(model.robot, settings)
        similar = (previous.output.arm_model if previous else None) or model

        self.settings = settings
        self.tuning = tuning = Tuning(envelope, settings, rate)
        self.law = find_law(settings.law, may_import=previous is None)(tuning)
        self.standby, self.hold = Standby(tuning), Hold(tuning)
        self.guards, self.barrier = Guards(tuning), Barrier(tuning)
        self.output = Output(
            tuning, None if compensated is None else similar.with_robot(compensated)
        )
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
