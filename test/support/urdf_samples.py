"""A small URDF to spoil, and Pinocchio's own parser as a reference."""

import xml.dom.minidom

import numpy as np
import pinocchio as pin

from lagrange_control import Model

ARM = """<?xml version="1.0"?>
<robot name="arm">
  <link name="base"/>
  <link name="upper">
    <inertial>
      <origin xyz="0.25 0 0" rpy="0.1 0.2 0.3"/>
      <mass value="2.5"/>
      <inertia ixx="0.01" ixy="0.001" ixz="0" iyy="0.05" iyz="0" izz="0.055"/>
    </inertial>
  </link>
  <link name="lower">
    <inertial>
      <origin xyz="0.2 0 0"/>
      <mass value="1.5"/>
      <inertia ixx="0.004" ixy="0" ixz="0" iyy="0.02" iyz="0" izz="0.02"/>
    </inertial>
    <visual><geometry><box size="0.4 0.05 0.05"/></geometry></visual>
  </link>
  <joint name="shoulder" type="revolute">
    <parent link="base"/><child link="upper"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2" upper="2" effort="40" velocity="3"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper"/><child link="lower"/>
    <origin xyz="0.5 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-1" upper="2.5" effort="20" velocity="4"/>
    <dynamics damping="0.1" friction="0.2"/>
  </joint>
</robot>
"""
ELBOW_LIMIT = '<limit lower="-1" upper="2.5" effort="20" velocity="4"/>'


def spoiled(old, new, text=ARM):
    assert old in text
    return text.replace(old, new, 1)


def extended(elements, text=ARM):
    return spoiled("</robot>", elements + "</robot>", text)


def joint(name, parent, child, kind="fixed", more=""):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}{more}</joint>'


def assert_same_dynamics(first, second, tolerance=1e-12):
    q, v, a = np.random.default_rng(0).normal(size=(3, 5, len(first.joint_names)))
    one, other = (
        Model(x).inverse_dynamics(q, v, a) + Model(x).friction(v) for x in (first, second)
    )
    np.testing.assert_allclose(one, other, rtol=0, atol=tolerance)


def reference_dynamics(text, names, q, v, a):
    """M, C, g and τ from Pinocchio's parser, with the mimic joints projected.

    Joints that are neither in `names` nor follow one of them stand at zero.
    """
    model = pin.buildModelFromXML(text)
    mimics = {}
    for element in xml.dom.minidom.parseString(_without_prefixes(text)).getElementsByTagName(
        "mimic"
    ):
        mimics[element.parentNode.getAttribute("name")] = (
            element.getAttribute("joint"),
            float(element.getAttribute("multiplier") or 1),
            float(element.getAttribute("offset") or 0),
        )
    G, offset = np.zeros((model.nv, len(names))), np.zeros(model.nv)
    for row, name in enumerate(list(model.names)[1:]):
        factor = 1.0
        while name in mimics:
            name, multiplier, shift = mimics[name]
            factor, offset[row] = factor * multiplier, offset[row] + factor * shift
        if name in names:
            G[row, names.index(name)] = factor
    data, full = model.createData(), pin.integrate(model, pin.neutral(model), G @ q + offset)
    return (
        G.T @ pin.crba(model, data, full) @ G,
        G.T @ pin.computeCoriolisMatrix(model, data, full, G @ v) @ G,
        G.T @ pin.computeGeneralizedGravity(model, data, full),
        G.T @ pin.rnea(model, data, full, G @ v, G @ a),
    )


def _without_prefixes(text):
    """minidom refuses a namespace prefix that is not declared."""
    return text.replace(":", "_")


def assert_matches_pinocchio(robot, text):
    model = Model(robot)
    for q, v, a in np.random.default_rng(1).uniform(-1, 1, (3, 3, len(robot.joint_names))):
        ours = model.mass_matrix(q), model.coriolis_matrix(q, v), model.gravity(q)
        reference = reference_dynamics(text, robot.joint_names, q, v, a)
        for mine, theirs in zip((*ours, model.inverse_dynamics(q, v, a)), reference, strict=True):
            np.testing.assert_allclose(mine, theirs, rtol=0, atol=1e-9)
