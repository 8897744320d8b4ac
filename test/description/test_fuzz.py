"""Mutated files yield a sound robot or a LagrangeError. LAGRANGE_FUZZ sets how many are tried."""

import os
import random
import re

import numpy as np
import pytest
from support.urdf_samples import ARM, extended, spoiled

import lagrange_control as lc
from lagrange_control.description.load import read_robot, robot_from_text
from lagrange_control.description.urdf.write import to_urdf
from lagrange_control.files import share_directory

SEEDS = {
    "arm.urdf": extended(
        '<lagrange_control version="1"><gravity xyz="0 0 -1"/><joint name="elbow" '
        'torque_offset="1"/><coupling name="c" armature="1"><joint name="elbow" ratio="2"/>'
        '</coupling></lagrange_control><material name="red"><color rgba="1 0 0 1"/></material>',
        spoiled(
            "<dynamics",
            '<mimic joint="shoulder" multiplier="2"/><safety_controller soft_lower_limit="0"/>'
            "<dynamics",
            ARM,
        ),
    ),
    "dh.yaml": (share_directory() / "urdf/puma560.yaml")
    .read_text()
    .partition("\nname: puma560")[2]
    .partition("  - {d: 0.15")[0],
    "poe.yaml": "name: a\nconvention: poe\nparameters: {l: 0.5}\nbase: {rpy: [1, 0, 0]}\njoints:\n"
    "- {screw: [0, 0, 1, 0, -l, 0], rod: 2, name: j, link: k}\n"
    "- {type: prismatic, axis: [1, 0, 0], point: [l, l, 0],\n"
    "   mass: 1, center: [l, 0, 0], inertia: {ixx: 1}}\n"
    "tool: [[1, 0, 0, 2*l], [0, 1, 0, 0], [0, 0, 1, sqrt(l)], [0, 0, 0, 1]]\n",
    "arm.xacro": spoiled(
        '<robot name="arm">',
        '<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">\n'
        '<xacro:arg name="k" default="2"/>\n<xacro:property name="m" value="${1.5 * $(arg k)}"/>\n'
        '<xacro:macro name="part" params="n s:=1 *at">\n<xacro:if value="${s > 0}">\n'
        '<link name="${n}"/><joint name="${n}" type="fixed"><parent link="lower"/>\n'
        '<child link="${n}"/><xacro:insert_block name="at"/></joint></xacro:if></xacro:macro>\n'
        '<xacro:part n="p"><origin xyz="${radians(9) / m} 0 0"/></xacro:part>\n',
        spoiled('"2.5"', '"${m}"'),
    ),
}
WORDS = [
    *("", "0", "-1", "1e9", "1e-320", "1e308", "1e999", "nan", "inf", "-inf", "9" * 400, "0 0 0"),
    *("fixed", "floating", "continuous", "prismatic", "base", "world", "elbow", "link", "joint"),
    *("mdh", "dh", "[]", "{}", "[[1]]", "*a", "&a ", "!!binary ", '"\\0"', '"\\ud800"', "~", "é"),
    *(
        "${x}",
        "&#0;",
        "&x;",
        "<a/>",
        "<?x?>",
        "<!--",
        "]]>",
        "\0",
        "1j",
        "(-1)^.5",
        "l*1e200*1e200",
    ),
]


def mutated(text, rng):
    tokens = re.findall(r"[\w.-]+|.", text, re.S)
    words = [i for i, token in enumerate(tokens) if token[-1].isalnum()]
    for _ in range(rng.choice([1, 1, 2, 3])):
        i = rng.choice(words) if rng.random() < 0.85 else rng.randrange(len(tokens))
        if tokens[i][-1:].isdigit() or rng.random() < 0.4:  # most numbers leave a file readable
            tokens[i] = rng.choice([rng.choice(WORDS), tokens[rng.choice(words)]])
    lines = "".join(tokens).encode().split(b"\n")
    if rng.random() < 0.3:
        i = rng.randrange(len(lines))
        lines[i] = rng.choice([b"", lines[i] * 2, rng.choice(lines), rng.randbytes(3)])
    return b"\n".join(lines)


@pytest.mark.filterwarnings("ignore::lagrange_control.errors.LagrangeWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::SyntaxWarning")
@pytest.mark.parametrize("name", SEEDS)
def test_a_mutated_file_is_refused_or_gives_finite_torques(tmp_path, name):
    rng, path, loaded = random.Random(0), tmp_path / name, 0
    path.write_text(SEEDS[name], encoding="utf-8")
    read_robot(path, {})  # what is mutated is sound
    tries = int(os.environ.get("LAGRANGE_FUZZ", 12 if name.endswith(".xacro") else 300))
    for _ in range(tries):  # each xacro file takes a process
        path.write_bytes(mutated(SEEDS[name], rng))
        try:
            robot, _ = read_robot(path, {})
        except lc.LagrangeError:
            continue
        ones = np.ones(len(robot.joint_names))
        assert np.isfinite(lc.Model(robot).inverse_dynamics(ones, ones, ones)).all()
        assert robot_from_text(to_urdf(robot), joints=robot.joint_names).root == robot.root
        loaded += 1
    assert loaded > tries / 20
