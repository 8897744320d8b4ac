"""Settings that choose a robot, and override what its file says."""

from dataclasses import dataclass

from lagrange_control.settings.schema import Group, PerJoint, setting

MOST_LOAD_FRICTION = 0.9  # at 1 a gear locks itself, and its effort no longer tells its load


@dataclass(frozen=True)
class RobotSettings(Group, live=False):
    """The options of `load_robot`."""

    joints: tuple[str, ...] = setting(())
    """The joints to control, in order. The others are locked. Default: all."""
    locked: PerJoint = setting(None, unit="rad or m")
    """The position at which a joint outside `joints` is locked, by joint name. Default: the allowed
    position nearest to zero."""
    passive_joints: tuple[str, ...] = setting(())
    """The joints that have no motor. Default: those that the file marks as passive."""
    gravity: tuple[float, ...] = setting((), unit="m/s²", sizes=(3,), low=-1e3, high=1e3)
    """The gravity vector in the root link's frame. Default: the file's, or else (0, 0, −9.81)."""
    xacro_arguments: tuple[str, ...] = setting(())
    """Arguments for xacro, each written as name:=value."""
    armature: PerJoint = setting(None, unit="kg·m² or kg", low=0)
    """The rotor inertia, reflected to the joint side of the gear."""
    damping: PerJoint = setting(None, unit="N·m·s/rad", low=0)
    """The viscous friction coefficient."""
    friction: PerJoint = setting(None, unit="N·m", low=0)
    """The Coulomb friction torque."""
    load_friction: PerJoint = setting(None, low=0, high=MOST_LOAD_FRICTION)
    """Coulomb friction that grows with the joint's load, as a fraction of that load."""
    torque_offset: PerJoint = setting(None, unit="N·m")
    """A constant torque loss."""
    spring_stiffness: PerJoint = setting(None, unit="N·m/rad or N/m", low=0)
    """The stiffness of a real spring at the joint, such as a counterbalance or a cable."""
    spring_rest: PerJoint = setting(None, unit="rad or m")
    """The position at which that spring is slack."""
    lower: PerJoint = setting(None, unit="rad or m")
    """The lower position limit."""
    upper: PerJoint = setting(None, unit="rad or m")
    """The upper position limit."""
    effort: PerJoint = setting(None, unit="N·m or N", low=1e-9)
    """The effort limit."""
    velocity: PerJoint = setting(None, unit="rad/s or m/s", low=1e-9)
    """The velocity limit."""
    floor: float | None = setting(None, unit="m", low=-1e3, high=1e3)
    """The floor's height above the root link's origin, for collision checks. Up is opposite to
    gravity. Default: no floor."""
    boxes: tuple[float, ...] = setting((), unit="m", row=6, low=-1e3, high=1e3)
    """Obstacles for collision checks. Each has six numbers: the centre's x, y, z in the root link's
    frame, and then the side lengths along those axes."""
    srdf: str = setting("")
    """MoveIt's SRDF file, which lists the pairs of links that may touch."""
    collision_margin: float = setting(0.005, unit="m", low=0, high=1)
    """The clearance that motions keep between links, and from obstacles."""


@dataclass(frozen=True)
class SourceSettings(Group, live=False):
    """Where a node finds its robot, and what computes the dynamics."""

    robot: str = setting("")
    """The path of the robot's description, or the name of a bundled robot."""
    robot_description: str = setting("")
    """URDF text, which is used if `robot` is not set. Default: the latched topic of this name."""
    backend: str = setting("pinocchio", choices=("pinocchio", "compiled"))
    """The library that computes the dynamics: Pinocchio, or generated and compiled C code."""
