"""Joints whose description lacks what a gearbox adds, and joints that another driver moves."""

from collections.abc import Iterator

from lagrange_control.description.finding import Finding, Severity, joints_option, several
from lagrange_control.description.robot import Robot
from lagrange_control.description.tip import finger_joints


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


def gripper_findings(robot: Robot) -> Iterator[Finding]:
    """A gripper has a driver of its own, so its joints seldom belong among the arm's."""
    fingers = finger_joints(robot.joints)
    names = [name for name in robot.joint_names if name in fingers]
    arm = [name for name in robot.joint_names if name not in fingers]
    if names and arm:
        problem = "This looks like a gripper, which would be tuned and commanded with the arm."
        cure = f"If it has a controller of its own, leave it out with {joints_option(arm)}."
        yield Finding("note", "gripper", several("joint", names), problem, cure)
