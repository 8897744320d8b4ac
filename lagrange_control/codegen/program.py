"""What the printers share: one robot's routines, their comments, and their bodies in any syntax."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagrange_control import __version__
from lagrange_control.arrays import Array
from lagrange_control.codegen.functions import (
    DERIVATIVES,
    FUNCTIONS,
    Routine,
    friction_functions,
    link_functions,
    require_unrollable,
    with_payload,
)
from lagrange_control.codegen.graph import Statement
from lagrange_control.codegen.skeleton import LinkFrame, link_frame, parameter_table, skeleton
from lagrange_control.description.mechanism import GROUND, dependence, mechanism
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError
from lagrange_control.symbolic.names import MARK, comment_text, identifier

_LONGEST_JOINT_NAME = 1000  # characters; a C99 string holds 4095 bytes
_WIDTH = 94
_PAYLOAD = (
    "A payload is fixed to {}, on top of that link's own mass. It is ten numbers: the mass, then "
    "cx, cy, cz of its centre in the link's frame, then Ixx, Ixy, Ixz, Iyy, Iyz, Izz about that "
    "centre, in the link's axes."
)

Files = dict[str, list[str]]
_NUMBER = re.compile(r"(?<![\w.])\d[\d.]*(e[-+]?\d+)?f?")


class Program:
    """A robot's routines, traced on first use. Without `forward`, forward dynamics is left out.

    Beside FUNCTIONS, it has by choice the `derivatives`, `friction`, the kinematics of `links`,
    and a second form of the dynamics that takes the payload on the link `payload`.
    """

    def __init__(
        self,
        robot: Robot,
        *,
        name: str | None = None,
        single: bool = False,
        derivatives: bool = False,
        friction: bool = False,
        links: Iterable[str] = (),
        payload: str | None = None,
    ) -> None:
        if any(len(joint) > _LONGEST_JOINT_NAME for joint in robot.joint_names):
            raise InputError(f"A joint's name may have at most {_LONGEST_JOINT_NAME} characters.")
        self.robot, self.single, self.forward, self.payload = robot, single, True, payload
        self.name = identifier(robot.name if name is None else name).lower()
        self.size = len(robot.joint_names)
        self.mechanism = mechanism(robot)
        require_unrollable(self.mechanism)
        self._skeleton = skeleton(self.mechanism, robot.gravity)
        self._table = parameter_table(self._skeleton, self.mechanism)
        self.parameters = [x for body in self.mechanism.bodies for x in body.inertial.parameters()]
        self.labels = link_labels(links)
        chosen = [*FUNCTIONS.values(), *(DERIVATIVES.values() if derivatives else ())]
        if payload is not None:
            if (place := self._link_frame(payload)).body == GROUND:
                raise InputError(f"No joint moves {payload!r}, so a payload there has no effect.")
            chosen += [with_payload(each, place) for each in chosen if each.name != "regressor"]
        if friction:
            chosen += friction_functions(self.mechanism.drives)
        for label, link in self.labels.items():
            chosen += link_functions(label, self._link_frame(link))
        self.functions = {function.name: function for function in chosen}

    def _link_frame(self, link: str) -> LinkFrame:
        return link_frame(self._skeleton, self.mechanism, self.robot.link(link).name)

    def evaluate(self, name: str, *arguments: Array) -> Array:
        """What the function `name` gives, in double precision."""
        return self.functions[name].evaluate(self._skeleton, self._table, *arguments)

    def number(self, value: float) -> str:
        """The shortest literal that reads back exactly."""
        if not abs(value) <= np.finfo(np.float32 if self.single else np.float64).max.item():
            raise InputError(f"The code would hold the constant {value:g}, which does not fit.")
        return f"{np.float32(value)!s}f" if self.single else repr(float(value))

    def numbers(self, values: Iterable[float]) -> str:
        """Literals, with commas between them."""
        return ", ".join(map(self.number, values))

    def parameter_rows(self) -> list[str]:
        """The inertial parameters, half a body to a line."""
        return [self.numbers(row) for row in np.reshape(self.parameters, (-1, 5))]

    @cached_property
    def routines(self) -> list[Routine]:
        return [
            function.trace(self._skeleton, self._table, self.number)
            for name, function in self.functions.items()
            if self.forward or not name.startswith("forward_dynamics")
        ]

    @property
    def example(self) -> dict[str, Array]:
        """The state at which the example programs call inverse dynamics."""
        q = np.arange(1, self.size + 1) / 10
        return {"q": q, "v": np.full(self.size, 0.5), "a": np.full(self.size, -1.0)}

    def example_note(self) -> list[str]:
        """The lines of an example's opening comment."""
        tau = self.evaluate("inverse_dynamics", *self.example.values())
        torques = " ".join(f"{round(x, 3) + 0.0:.3f}" for x in tau)
        where = "The joint order, the units and the operation counts are in the file that it calls."
        return [_title("An example for", self.robot), where, "", *_wrapped(f"It prints: {torques}")]

    def header(self, routines: list[Routine], first: int = 0) -> list[str]:
        """The lines of a file's opening comment. `first` is the language's first index."""
        robot, bodies = self.robot, self.mechanism.bodies
        lines = [_title("The dynamics of", robot), ""]
        lines += _wrapped(
            "M(q) a + C(q, v) v + g(q) = tau, without friction, in SI units. Gravity is "
            f"{robot.gravity} m/s^2 in the frame of {_quoted(robot.root)}."
            + (" g(q) includes the joints' springs." if self.mechanism.springs else "")
        )
        lines += ["", "Joint order, with the units of position and effort:"]
        for index, joint in enumerate(robot.coordinates, first):
            units = "m, N" if joint.kind == "prismatic" else "rad, N m"
            lines.append(f"  {index:2}  {_quoted(joint.name)} ({units})")
        for joint in robot.joints:
            if joint.movable and joint.name not in robot.joint_names:
                lines.append(f"      {_quoted(joint.name)} {_dependent_joint(robot, joint)}")
        links = ", ".join(f"{k} {_quoted(body.joint.child)}" for k, body in enumerate(bodies))
        lines += ["", *_wrapped(f"Bodies, each with all that is fixed or locked to it: {links}.")]
        lines += _wrapped(
            "Each has ten inertial parameters, about its link's origin: m, m cx, m cy, m cz, Ixx, "
            "Ixy, Iyy, Ixz, Iyz, Izz. Inside the functions a body's frame has z along its joint, "
            "and the inertias are regrouped into base parameters."
        )
        if self.payload is not None:
            lines += ["", *_wrapped(_PAYLOAD.format(_quoted(self.payload)))]
        if self.labels:
            named = (f"_{label} for {_quoted(link)}" for label, link in self.labels.items())
            lines += ["", *_wrapped(f"A link's functions end in {', '.join(named)}.")]
        if routines:
            lines += ["", *operation_table(routines)]
        if not self.forward:
            lines += ["", "There is no forward dynamics, because M is singular."]
        return lines


def link_labels(links: Iterable[str]) -> dict[str, str]:
    """Each link, by the end of its functions' names."""
    labels: dict[str, str] = {}
    seen: dict[str, str] = {}
    for link in links:
        label = identifier(link).lower()
        other = seen.setdefault(label.replace("_", ""), link)  # as Java spells it
        if other != link:
            raise InputError(
                f"The functions of the links {other!r} and {link!r} would have the same names. "
                "Rename one, or generate each under a --name of its own."
            )
        labels[label] = link
    return labels


def _title(what: str, robot: Robot) -> str:
    return f"{what} {_quoted(robot.name)}. {MARK} {__version__}."


def operation_table(routines: Iterable[Routine]) -> list[str]:
    """The operations in one call of each routine, as aligned lines."""
    rows = [("Operations", "multiply", "add", "divide", "sin, cos")]
    lines = [*rows, *((each.function.name, *each.counts.values()) for each in routines)]
    width = max(18, *(len(str(name)) for name, *_ in lines))
    return [f"{name:{width}}" + "".join(f"{x:>10}" for x in counts) for name, *counts in lines]


def _dependent_joint(robot: Robot, joint: Joint) -> str:
    """Describe a locked or mimic joint."""
    follows = dependence(robot, joint)
    if follows.coordinate is None:
        return f"is locked at {follows.offset:g}"
    leader = _quoted(robot.joint_names[follows.coordinate])
    return f"is at {follows.multiplier:g} times {leader}, plus {follows.offset:g}"


def _quoted(name: str) -> str:
    return f"'{comment_text(name[:80])}'"


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, break_on_hyphens=False, break_long_words=False)


@dataclass(frozen=True)
class Syntax:
    """Patterns for str.format."""

    comment: str
    declaration: str  # what stands before a new variable
    angle: str  # defines s{k} and c{k}, from {angle}
    entries: tuple[str, str, str]  # of a scalar, vector and matrix: from {name}, {i}, {j}, {flat}
    calls: Mapping[str, str]  # abs, sign and saturate, of the variable {x}
    constant: str = "{}"  # wraps each number
    load: str = "{}"  # reads an argument's entry
    first: int = 0  # the first index
    end: str = ";"

    def entry(self, routine: Routine, index: int) -> str:
        """A result's entry. The index runs through the results in turn, and each row by row."""
        shape = routine.shape
        result, flat = divmod(index, math.prod(shape))
        name = routine.function.results[result]
        i, j = (k + self.first for k in divmod(flat, math.prod(shape[1:])))
        return self.entries[len(shape)].format(name=name, i=i, j=j, flat=flat)

    def expression(self, text: str) -> str:
        """A listing's expression, with this language's calls and constants."""
        if call := re.fullmatch(r"([a-z]+)\((\w+)\)", text):
            return self.calls[call[1]].format(x=call[2])
        if self.constant == "{}":
            return text
        return _NUMBER.sub(lambda number: self.constant.format(number[0]), text)

    def opening(self, routine: Routine) -> Iterator[str]:
        """Read the arguments, and take the sines and cosines."""
        for variable, argument, index in routine.loads:
            entry = self.entries[1].format(name=argument, i=index + self.first)
            yield f"{self.declaration}{variable} = {self.load.format(entry)}{self.end}"
        for k, angle, *_ in routine.listing.angles:
            yield self.angle.format(k=k, angle=self.expression(angle))

    def assignments(self, routine: Routine, statements: Iterable[Statement]) -> Iterator[str]:
        """The statements, under their headings."""
        heading = ""
        for target, expression, _, section in statements:
            if section not in ("", heading):
                heading = section
                yield from ("", self.comment.format(heading))
            if isinstance(target, int):
                left = self.entry(routine, target)
            else:
                left = self.declaration + target
            yield f"{left} = {self.expression(expression)}{self.end}"

    def body(self, routine: Routine, *prepare: str) -> list[str]:
        """All of a routine. The lines `prepare` make its result, once the arguments are read."""
        work = self.assignments(routine, routine.listing.statements)
        return [*self.opening(routine), *prepare, *work]


def indented(lines: Iterable[str], prefix: str = "    ") -> list[str]:
    """Each line after a prefix, with no space at its end."""
    return [(prefix + line).rstrip() for line in lines]


def block_comment(lines: Iterable[str]) -> list[str]:
    """A comment for C, C++ or Java."""
    return ["/*", *indented(lines, " * "), " */"]


def c_string(text: str) -> str:
    """A literal of the text's UTF-8. Octal escapes leave no quote, trigraph or line break."""
    escaped = re.sub(rb"[^\w ./:-]", lambda byte: b"\\%03o" % byte[0][0], text.encode())
    return f'"{escaped.decode()}"'
