"""URDF to Robot."""

import math

import numpy as np

from lagrange_control.description.geometry import Box, Cylinder, Mesh, Pose, Sphere, Visual, vector
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Coupling, Joint, Link, Mimic
from lagrange_control.description.robot import STANDARD_GRAVITY, Robot
from lagrange_control.description.xml_input import number, numbers, parse_xml

ZERO = (0.0, 0.0, 0.0)


def read_urdf(content):
    root = parse_xml(content)
    links = {e.get("name"): _link(e) for e in root.findall("link")}
    offsets = {
        e.get("name"): number(e, "torque_offset") for e in root.findall("lagrange_control/joint")
    }
    joints = [_joint(e, offsets) for e in root.findall("joint")]
    base = next(name for name in links if all(j.child != name for j in joints))
    ordered, stack = [], [j for j in reversed(joints) if j.parent == base]
    while stack:
        ordered.append(stack.pop())
        stack += [j for j in reversed(joints) if j.parent == ordered[-1].child]
    couplings = tuple(
        Coupling(
            e.get("name"),
            tuple((j.get("name"), number(j, "ratio", 1.0)) for j in e.findall("joint")),
            *(number(e, key) for key in ("armature", "damping", "friction")),
        )
        for e in root.findall("lagrange_control/coupling")
    )
    return Robot(
        root.get("name", "robot"),
        (links[base], *(links[j.child] for j in ordered)),
        tuple(ordered),
        tuple(j.name for j in ordered if j.movable and not j.mimic),
        gravity=numbers(root.find("lagrange_control/gravity"), "xyz", STANDARD_GRAVITY),
        couplings=couplings,
        urdf=content,
    )


def _pose(element):
    origin = element.find("origin")
    return Pose(numbers(origin, "xyz", ZERO), numbers(origin, "rpy", ZERO))


def _link(element):
    inertial = Inertial()
    if (e := element.find("inertial")) is not None:
        tensor = [
            [number(e.find("inertia"), "i" + "".join(sorted(a + b))) for a in "xyz"] for b in "xyz"
        ]
        inertial = Inertial.from_arrays(number(e.find("mass"), "value"), ZERO, tensor)
        inertial = inertial.transformed(_pose(e).matrix())
    visuals = []
    for e in element.findall("visual"):
        g = e.find("geometry/*")
        shape = {
            "box": Box(numbers(g, "size", ZERO)),
            "cylinder": Cylinder(number(g, "radius"), number(g, "length")),
            "sphere": Sphere(number(g, "radius")),
        }.get(g.tag) or Mesh(g.get("filename"), numbers(g, "scale", (1.0, 1.0, 1.0)))
        visuals.append(
            Visual(shape, _pose(e), numbers(e.find("material/color"), "rgba", (0.7, 0.7, 0.7, 1.0)))
        )
    return Link(element.get("name"), inertial, tuple(visuals))


def _joint(e, offsets):
    kind, limit, mimic = e.get("type"), e.find("limit"), e.find("mimic")
    axis = np.array(
        numbers(e.find("axis"), "xyz", (1.0, 0.0, 0.0)) if kind != "fixed" else (1.0, 0.0, 0.0)
    )
    lower, upper = number(limit, "lower"), number(limit, "upper")
    if kind == "continuous" or lower == upper == 0:
        lower, upper = -math.inf, math.inf
    return Joint(
        e.get("name"),
        kind,
        e.find("parent").get("link"),
        e.find("child").get("link"),
        _pose(e),
        vector(axis / np.linalg.norm(axis)),
        lower,
        upper,
        number(limit, "effort") or math.inf,
        number(limit, "velocity") or math.inf,
        *(number(e.find("dynamics"), key) for key in ("damping", "friction", "armature")),
        offsets.get(e.get("name"), 0.0),
        None
        if mimic is None or kind == "fixed"
        else Mimic(mimic.get("joint"), number(mimic, "multiplier", 1.0), number(mimic, "offset")),
    )
