"""Joints whose description lacks what a gearbox adds."""

from collections.abc import Iterator

from lagrange_control.description.finding import Finding, several
from lagrange_control.description.robot import Robot


def drive_findings(robot: Robot) -> Iterator[Finding]:
    """Makers' URDFs leave out rotors and friction, which outweigh a wrist's own inertia."""
    motors = [joint for joint in robot.coordinates if not joint.passive]
    for attribute, what in (("armature", "rotor inertia"), ("friction", "Coulomb friction")):
        if names := [joint.name for joint in motors if not getattr(joint, attribute)]:
            problem = (
                f"The model has no {what}. If the arm is geared, the controller cannot track with "
                "it, and will stop the arm."
            )
            cure = f"Measure it with `lagrange identify`, or set `{attribute}`."
            yield Finding("warning", f"no-{attribute}", several("joint", names), problem, cure)
