"""Settings that choose a robot, and override what its file says."""

from dataclasses import dataclass

from lagrange_control.settings.schema import (
    Group,
    PerJoint,
    names,
    number,
    numbers,
    per_joint,
    text,
)

MOST_LOAD_FRICTION = 0.9  # at 1 a gear locks itself, and its effort no longer tells its load


@dataclass(frozen=True)
class RobotSettings(Group):
    """The options of `load_robot`."""

    joints: tuple[str, ...] = names(
        "The joints to control, in order. The others are locked. Default: all.", live=False
    )
    locked: PerJoint = per_joint(
        None,
        "Where a joint outside `joints` is locked, by name. Default: the allowed position "
        "nearest zero.",
        unit="rad or m",
        live=False,
    )
    passive_joints: tuple[str, ...] = names(
        "The joints that have no motor. Default: those that the file marks.", live=False
    )
    gravity: tuple[float, ...] = numbers(
        (),
        "Gravity in the root link's frame. Default: the file's, else (0, 0, −9.81).",
        unit="m/s²",
        sizes=(3,),
        low=-1e3,
        high=1e3,
        live=False,
    )
    xacro_arguments: tuple[str, ...] = names("Arguments for xacro, each name:=value.", live=False)
    armature: PerJoint = per_joint(
        None, "Rotor inertia, as the joint feels it.", unit="kg·m² or kg", low=0, live=False
    )
    damping: PerJoint = per_joint(None, "Viscous friction.", unit="N·m·s/rad", low=0, live=False)
    friction: PerJoint = per_joint(None, "Coulomb friction.", unit="N·m", low=0, live=False)
    load_friction: PerJoint = per_joint(
        None,
        "Coulomb friction that grows with the load, as a share of that load.",
        low=0,
        high=MOST_LOAD_FRICTION,
        live=False,
    )
    torque_offset: PerJoint = per_joint(None, "A constant torque loss.", unit="N·m", live=False)
    lower: PerJoint = per_joint(None, "The lower position limit.", unit="rad or m", live=False)
    upper: PerJoint = per_joint(None, "The upper position limit.", unit="rad or m", live=False)
    effort: PerJoint = per_joint(None, "The effort limit.", unit="N·m or N", low=1e-9, live=False)
    velocity: PerJoint = per_joint(
        None, "The velocity limit.", unit="rad/s or m/s", low=1e-9, live=False
    )
    floor: float | None = number(
        None,
        "The floor's height above the root link's origin, against gravity. Default: no floor.",
        unit="m",
        low=-1e3,
        high=1e3,
        live=False,
    )
    boxes: tuple[float, ...] = numbers(
        (),
        "Obstacles, six numbers each: the centre's x, y, z in the root link's frame, then the "
        "lengths of the sides along those axes.",
        unit="m",
        row=6,
        low=-1e3,
        high=1e3,
        live=False,
    )
    srdf: str = text("", "MoveIt's SRDF file, for the pairs of links that may touch.", live=False)
    collision_margin: float = number(
        0.005,
        "The distance that motions keep between links, and from obstacles.",
        unit="m",
        low=0,
        high=1,
        live=False,
    )


@dataclass(frozen=True)
class SourceSettings(Group):
    """Where a node finds its robot, and what computes the dynamics."""

    robot: str = text("", "A path or a bundled name.", live=False)
    robot_description: str = text(
        "", "URDF text, used without `robot`. Default: the latched topic of this name.", live=False
    )
    backend: str = text(
        "pinocchio", "What computes the dynamics.", choices=("pinocchio", "compiled"), live=False
    )
