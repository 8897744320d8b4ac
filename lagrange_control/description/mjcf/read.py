"""An MJCF file, as MuJoCo compiles it, to links and joints. Our q is MuJoCo's qpos."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control.description.draft import Draft
from lagrange_control.description.finding import flaw
from lagrange_control.description.geometry import Pose, rotation_about, vector
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.mjcf.drives import (
    couplings,
    drive_values,
    effort_limits,
    mimics,
    omissions,
    unpowered,
)
from lagrange_control.description.mjcf.shapes import excluded_pairs, frame, shapes
from lagrange_control.description.parts import Joint, Link
from lagrange_control.description.tree import check_size
from lagrange_control.errors import UnavailableError

_FREE, _BALL, _SLIDE = 0, 1, 2  # mjtJoint
_DAMPING = ("dof_damping", "tendon_damping", "actuator_damping")
_SPRINGS = ("jnt_stiffness", "tendon_stiffness")
_FRICTION = ("dof_frictionloss", "tendon_frictionloss")
# What each <flag> turns off. Older versions of MuJoCo have PASSIVE for DAMPER and SPRING.
_FLAGS = {
    "DAMPER": _DAMPING,
    "SPRING": _SPRINGS,
    "PASSIVE": (*_DAMPING, *_SPRINGS),
    "FRICTIONLOSS": _FRICTION,
    "CLAMPCTRL": ("actuator_ctrllimited",),
    "EQUALITY": ("eq_active0",),
    "CONSTRAINT": (*_FRICTION, "eq_active0"),
}


def read_mjcf(path: Path, content: bytes) -> Draft:
    """Each body and each named site is a link, and the root is `world`."""
    try:
        import mujoco
    except ImportError:
        raise UnavailableError(
            f"{path.name} is MJCF, which is read by MuJoCo. Install it: pip install mujoco"
        ) from None
    try:
        alias = f"{path}.xml"  # MuJoCo chooses its parser by the suffix
        spec = mujoco.MjSpec.from_file(alias, include={alias: content})
        model = spec.compile()
    except ValueError as error:
        problem = f"MuJoCo cannot read it: {' '.join(str(error).split())[:500]}"
        raise flaw("mjcf", "mujoco", problem, "Correct the file.") from None
    check_size(model.nbody, model.njnt)
    for flag, fields in _FLAGS.items():
        if model.opt.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}", 0)):
            for field in fields:
                getattr(model, field, np.empty(0))[:] = 0
    weightless = model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
    draft = Draft(model.names.partition(b"\0")[0].decode() or path.stem)
    draft.gravity = vector(np.zeros(3) if weightless else model.opt.gravity)
    reader = _Reader(model, draft)
    for body in range(model.nbody):
        reader.add_body(body, path.parent / spec.meshdir)
    for site in filter(lambda k: model.site(k).name, range(model.nsite)):
        reader.add_site(site)
    draft.disabled_pairs = excluded_pairs(model, reader.bodies)
    draft.couplings = couplings(model, reader.joints)
    draft.findings += [*omissions(model), *unpowered(model, reader.joints)]
    return draft


class _Reader:
    def __init__(self, model: Any, draft: Draft) -> None:
        self._model, self._draft = model, draft
        self._links = {model.body(k).name for k in range(model.nbody)}
        self._joints = {model.joint(k).name for k in range(model.njnt)}
        self.bodies = [
            model.body(k).name or _unused(f"body{k}", self._links) for k in range(model.nbody)
        ]
        self.joints = [
            model.joint(k).name or _unused(f"joint{k}", self._joints) for k in range(model.njnt)
        ]
        self._mimics, self._efforts = mimics(model, self.joints), effort_limits(model)

    def add_body(self, body: int, meshes: Path) -> None:
        """A body may have several joints, each at any point. Massless links then come between."""
        model, name = self._model, self.bodies[body]
        principal = Inertial.from_arrays(
            model.body_mass[body], np.zeros(3), np.diag(model.body_inertia[body])
        )
        inertial = principal.transformed(frame(model.body_ipos[body], model.body_iquat[body]))
        self._draft.links.append(Link(name, inertial, *shapes(model, body, meshes)))
        parent = self.bodies[model.body_parentid[body]]
        origin = frame(model.body_pos[body], model.body_quat[body])
        indices = model.body_jntadr[body] + np.arange(model.body_jntnum[body])
        for index in indices:
            anchor = model.jnt_pos[index]
            direct = index == indices[-1] and not anchor.any()
            child = name if direct else _unused(f"{self.joints[index]}_axis", self._links)
            self._draft.joints.append(self._joint(index, parent, child, origin @ frame(anchor)))
            if direct:
                return
            self._draft.links.append(Link(child))
            parent, origin = child, frame(-anchor)
        if body:
            self._fix(parent, name, Pose.from_matrix(origin))

    def add_site(self, site: int) -> None:
        model = self._model
        name = _unused(model.site(site).name, self._links)
        self._draft.links.append(Link(name))
        origin = Pose.from_matrix(frame(model.site_pos[site], model.site_quat[site]))
        self._fix(self.bodies[model.site_bodyid[site]], name, origin)

    def _fix(self, parent: str, child: str, origin: Pose) -> None:
        name = _unused(f"{child}_fixed", self._joints)
        self._draft.joints.append(Joint(name, "fixed", parent, child, origin))

    def _joint(self, index: int, parent: str, child: str, origin: Any) -> Joint:
        model, name, kind = self._model, self.joints[index], self._model.jnt_type[index]
        if kind == _BALL:
            problem = "It is a ball joint, and only joints with one coordinate can move here."
            raise flaw("floating", f"joint {name!r}", problem, "Write it as three hinges.")
        if kind == _FREE:
            return Joint(name, "floating", parent, child, Pose.from_matrix(origin))
        axis, limited = model.jnt_axis[index], model.jnt_limited[index]
        back = -model.qpos0[model.jnt_qposadr[index]]  # the file draws the joint at its `ref`
        to_zero = frame(axis * back if kind == _SLIDE else np.zeros(3))
        if kind != _SLIDE:
            to_zero[:3, :3] = rotation_about(axis, back)
        lower, upper = model.jnt_range[index].tolist() if limited else (-math.inf, math.inf)
        return Joint(
            name,
            "prismatic" if kind == _SLIDE else "revolute" if limited else "continuous",
            parent,
            child,
            Pose.from_matrix(origin @ to_zero),
            vector(axis),
            lower,
            upper,
            mimic=self._mimics.get(name),
            effort=self._efforts[index],
            **drive_values(model, index),
        )


def _unused(name: str, taken: set[str]) -> str:
    """MuJoCo lets a site share a body's name, and lets anything go without one."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
