"""Joints whose description lacks what a gearbox adds."""

from collections.abc import Iterator

from lagrange_control.description.finding import Finding, Severity, several
from lagrange_control.description.robot import Robot


def drive_findings(robot: Robot, *, is_hardware: bool) -> Iterator[Finding]:
    """Makers' URDFs leave out rotors and friction, which outweigh a wrist's own inertia.

    That is no flaw in a simulation, so it is a warning only under a real arm's profile.
    """
    driven = (joint for joint in robot.coordinates if not joint.passive)
    names = [joint.name for joint in driven if not (joint.armature and joint.friction)]
    if names:
        problem = (
            "The model lacks rotor inertia or friction. If the arm is geared, the controller "
            "cannot track with this model, and will stop the arm."
        )
        cure = "Measure them with `lagrange tune`, or set armature and friction."
        severity: Severity = "warning" if is_hardware else "note"
        yield Finding(severity, "drives-unknown", several("joint", names), problem, cure)
