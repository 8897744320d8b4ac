"""Robot: the plain, frozen data that everything else is computed from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description import parts, tree
from lagrange_control.description.finding import flaw, joints_option
from lagrange_control.description.geometry import Vector, Visual, vector
from lagrange_control.description.inertial import Inertial
from lagrange_control.errors import InputError, SettingError, unknown
from lagrange_control.settings.robot import RobotSettings

STANDARD_GRAVITY = (0.0, 0.0, -9.81)
_FIGURES = ("lower", "upper", "velocity", "effort", "armature", "damping", "friction")


@dataclass(frozen=True)
class Scene:
    """Obstacles in the root link's frame, and the pairs of links that may touch.

    `floor` is a height above the root link's origin, against gravity.
    """

    floor: float | None = None
    boxes: tuple[Visual, ...] = ()
    disabled_pairs: frozenset[frozenset[str]] = frozenset()
    margin: float = RobotSettings.collision_margin
    disabled_links: frozenset[str] = frozenset()  # which may touch the obstacles


@dataclass(frozen=True)
class Robot:
    """A tree of links and joints, and the choice of which joints are coordinates.

    `links` starts with the root. `joints` holds every joint, depth-first from the root.
    `joint_names` are the coordinates, in the order of q. A mimic joint follows its leader, and
    any other movable joint is locked: at its entry in `locked`, else nearest zero.

    Whatever makes a Robot, `replace` included, raises RobotError for an invalid one.
    """

    name: str
    links: tuple[parts.Link, ...] = field(repr=False)
    joints: tuple[parts.Joint, ...] = field(repr=False)
    joint_names: tuple[str, ...]
    locked: tuple[tuple[str, float], ...] = ()
    gravity: Vector = STANDARD_GRAVITY
    couplings: tuple[parts.Coupling, ...] = ()
    path: Path | None = field(default=None, compare=False)
    urdf: bytes | None = field(default=None, compare=False, repr=False)  # as read, after xacro
    symbols: tuple[parts.Symbol, ...] = field(default=(), repr=False)  # a table's named parameters
    sliding_speed: float = 0.0  # below it, Coulomb friction grows in a straight line
    included: tuple[Path, ...] = field(default=(), compare=False, repr=False)  # by xacro
    scene: Scene = field(default=Scene(), repr=False)

    def __post_init__(self) -> None:
        parts.check_name("robot", self.name)
        parts.check_numbers("robot", "gravity", self.gravity, 3)
        if not 0 <= self.sliding_speed <= 1:
            problem = f"Its sliding_speed is {self.sliding_speed}."
            raise flaw("number", "robot", problem, "Give one from 0 to 1 rad/s.")
        object.__setattr__(self, "gravity", vector(self.gravity))
        for name in ("links", "joints", "joint_names", "locked", "couplings"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        for link in self.links:
            parts.check_link(link)
        for joint in self.joints:
            parts.check_joint(joint)
        if tree.depth_first(self.links, self.joints) != (self.root, list(self.joints)):
            cure = "Put the root link first, and the joints depth-first from it."
            raise flaw("tree", "robot", "Its links or joints are out of order.", cure)
        tree.check_mimics(self._joints_by_name)
        self._check_coordinates()
        self._check_references()
        # Drop the symbols whose values no longer match, as after a new payload or gravity.
        object.__setattr__(self, "symbols", tuple(filter(self._matches, self.symbols)))

    def _repr_html_(self) -> str:
        mass = sum(link.inertial.mass for link in self.links)
        caption = escape(f"{self.name}: {mass:.4g} kg, from {self.root} to {self.tip}, in SI units")
        head, rows = _row("th", ("joint", "type", "link", *_FIGURES)), ""
        for joint in self.coordinates:
            figures = (getattr(joint, name) for name in _FIGURES)
            cells = (f"{x:.4g}" if math.isfinite(x) else "none" for x in figures)
            rows += _row(
                "td", (joint.name, joint.kind + ", passive" * joint.passive, joint.child, *cells)
            )
        head = f"<caption>{caption}</caption><thead>{head}</thead>"
        return f'<table class="tex2jax_ignore mathjax_ignore">{head}{rows}</table>'

    def _check_coordinates(self) -> None:
        free = [joint.name for joint in self.joints if joint.free]
        if not self.joint_names:
            cure = "Leave one unlocked." if free else "Make one revolute, continuous or prismatic."
            raise flaw("joints", "robot", "It has no joint that can move.", cure)
        tree.refuse_repeats("`joints`: joint", self.joint_names)
        allowed = set(free)
        for name in self.joint_names:
            if name in allowed:
                continue
            if (joint := self._joints_by_name.get(name)) is None:
                cure = "`lagrange check` lists the joints."
                raise flaw("joints", "`joints`", unknown("joint", name, free), cure)
            cause = f"follows {joint.mimic.leader!r}" if joint.mimic else f"is {joint.kind}"
            option = joints_option([x for x in self.joint_names if x in allowed] or free)
            problem = f"It {cause}, so it is no coordinate."
            raise flaw("joints", f"joint {name!r}", problem, f"Leave it out: {option}.")

    def _check_references(self) -> None:
        tree.refuse_repeats("coupling", (coupling.name for coupling in self.couplings))
        for coupling in self.couplings:
            parts.check_coupling(coupling)
        for name, value in (*self.locked, *(pair for c in self.couplings for pair in c.ratios)):
            if name not in self._joints_by_name:
                problem = unknown("joint", name, self._joints_by_name)
                raise flaw("name", "`locked` or a coupling", problem, "Correct the name.")
            parts.check_numbers(f"joint {name!r}", "locked position", (value,), 1)

    def _matches(self, symbol: parts.Symbol) -> bool:
        fields = dict(zip(parts.GRAVITY_FIELDS, self.gravity, strict=True))
        if joint := self._joints_by_name.get(symbol.owner):
            fields |= vars(joint)
            fields |= zip(parts.ORIGIN_FIELDS, (*joint.origin.xyz, *joint.origin.rpy), strict=True)
        if link := self._links_by_name.get(symbol.owner):
            mass, center = link.inertial.mass, link.inertial.center
            x, y, z = link.inertial.inertia
            fields |= zip(parts.INERTIAL_FIELDS, (mass, *center, *x, *y[1:], z[2]), strict=True)
        value = fields.get(symbol.field)
        return value is not None and math.isclose(value, symbol.value, abs_tol=1e-15, rel_tol=1e-12)

    @cached_property
    def _links_by_name(self) -> dict[str, parts.Link]:
        return {link.name: link for link in self.links}

    @cached_property
    def _joints_by_name(self) -> dict[str, parts.Joint]:
        return {joint.name: joint for joint in self.joints}

    def link(self, name: str) -> parts.Link:
        """The link of this name."""
        if name not in self._links_by_name:
            raise InputError(unknown("link", name, self._links_by_name))
        return self._links_by_name[name]

    def joint(self, name: str) -> parts.Joint:
        """The joint of this name, whether it is a coordinate or not."""
        if name not in self._joints_by_name:
            raise InputError(unknown("joint", name, self._joints_by_name))
        return self._joints_by_name[name]

    @property
    def coordinates(self) -> tuple[parts.Joint, ...]:
        """The joints of `joint_names`, in that order."""
        return tuple(self.joint(name) for name in self.joint_names)

    @property
    def actuated(self) -> np.ndarray:
        """For each coordinate, whether it has a motor."""
        return np.array([not joint.passive for joint in self.coordinates])

    @property
    def passive_joints(self) -> tuple[str, ...]:
        """The coordinates that have no motor."""
        return tuple(joint.name for joint in self.coordinates if joint.passive)

    def require_motors(self, what: str, cure: str = "") -> None:
        """Raise SettingError if any joint is passive. `what` is the one that needs them."""
        if names := ", ".join(self.passive_joints):
            problem = f"{what} needs a motor at every joint, and there is none at {names}."
            raise SettingError(f"{problem} {cure}".strip())

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that it was read from."""
        return self.included if self.path is None else (self.path, *self.included)

    @property
    def root(self) -> str:
        """The link whose frame gravity, poses and Jacobians are given in."""
        return self.links[0].name

    @cached_property
    def tip(self) -> str:
        """The default tool: the hand or tool frame that the most coordinates move, not a finger."""
        return tree.tip_link(self.root, self.joints, self.joint_names)

    def tool(self, name: str | None, setting: str = "tool_link") -> str:
        """The link of this name, or else the tip. With two arms that is no safe guess."""
        if not name and (other := tree.other_arm(self.joints, self.joint_names, self.tip)):
            raise InputError(
                f"The robot has more than one hand, such as {self.tip} and {other}. "
                f"Name the one that is meant as `{setting}`."
            )
        return self.link(name or self.tip).name

    def values(self, attribute: str) -> Array:
        """One attribute of every coordinate, such as "lower", "effort" or "nearest_zero"."""
        return np.array([getattr(joint, attribute) for joint in self.coordinates], dtype=np.float64)

    def with_values(self, **attributes: Array) -> "Robot":
        """A copy whose coordinates have other attributes: the counterpart of `values`."""
        changed = {
            joint.name: replace(joint, **{key: float(x[i]) for key, x in attributes.items()})  # type: ignore[arg-type]
            for i, joint in enumerate(self.coordinates)
        }
        return replace(self, joints=tuple(changed.get(joint.name, joint) for joint in self.joints))

    def without_springs(self) -> "Robot":
        """This robot with gravity as its only potential."""
        joints = tuple(replace(joint, spring_stiffness=0.0) for joint in self.joints)
        return self if joints == self.joints else replace(self, joints=joints)

    def with_inertials(self, inertials: Mapping[str, Inertial]) -> "Robot":
        """A copy in which the named links have other inertials."""
        changed = {name: replace(self.link(name), inertial=x) for name, x in inertials.items()}
        return replace(self, links=tuple(changed.get(link.name, link) for link in self.links))

    def with_payload(self, payload: Inertial, link: str | None = None) -> "Robot":
        """A copy that carries `payload`, given in the frame of `link` (default: the tip)."""
        name = self.tool(link)
        return self.with_inertials({name: self.link(name).inertial + payload})


def _row(tag: str, cells: tuple[str, ...]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def require_robot(robot: object, caller: str) -> Robot:
    """`robot`, if it is one."""
    if not isinstance(robot, Robot):
        raise InputError(f"{caller} takes a Robot, not {robot!r}. Get one from load_robot.")
    return robot
