"""An MJCF file, as MuJoCo compiles it, to links and joints. Our q is its qpos."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.configure import Draft
from lagrange_control.description.finding import Finding, flaw, passive_option, several
from lagrange_control.description.geometry import (
    ZERO,
    Box,
    Cylinder,
    Mesh,
    Pose,
    Sphere,
    Visual,
    rpy_of_quaternion,
    vector,
)
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Coupling, Joint, JointKind, Link, Mimic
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
_SPHERE, _CAPSULE, _ELLIPSOID, _CYLINDER, _BOX, _MESH = range(2, 8)  # mjtGeom
_SHOWN_GROUPS = 3  # MuJoCo's viewer hides the others
_ON_JOINT, _ON_TENDON = [0, 1], [3]  # mjtTrn
_JOINT_EQUALITY, _WRAPS_JOINT = 2, 1  # mjtEq, mjtWrap
_LOSSES = {"armature": "armature", "damping": "damping", "friction": "frictionloss"}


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
        self._links, self._joints = set[str](), set[str]()  # the names that are taken
        self.bodies = _names(model.body, model.nbody, "body", self._links)
        self.joints = _names(model.joint, model.njnt, "joint", self._joints)
        self._mimics, self._efforts = mimics(model, self.joints), effort_limits(model)

    def add_body(self, body: int, meshes: Path) -> None:
        """A body may have several joints, each at any point. Massless links then come between."""
        model, name = self._model, self.bodies[body]
        principal = Inertial.from_arrays(
            model.body_mass[body], ZERO, np.diag(model.body_inertia[body])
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
        limits = model.jnt_range[index].tolist() if limited else (-math.inf, math.inf)
        turning: JointKind = "revolute" if limited else "continuous"
        motion: JointKind = "prismatic" if kind == _SLIDE else turning
        joint = Joint(name, motion, parent, child, Pose(), vector(axis), *limits)
        drawn_at = model.qpos0[model.jnt_qposadr[index]]  # its `ref`
        pose = Pose.from_matrix(origin @ joint.transform(-drawn_at))
        drive = drive_values(model, index)
        return replace(
            joint, origin=pose, effort=self._efforts[index], mimic=self._mimics.get(name), **drive
        )


def _names(element: Any, count: int, stem: str, taken: set[str]) -> list[str]:
    taken.update(element(k).name for k in range(count))
    return [element(k).name or _unused(f"{stem}{k}", taken) for k in range(count)]


def _unused(name: str, taken: set[str]) -> str:
    """MuJoCo lets a site share a body's name, and lets anything go without one."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def frame(position: Array, wxyz: Array | None = None) -> Array:
    """A 4 × 4 transform."""
    w, x, y, z = (1.0, 0.0, 0.0, 0.0) if wxyz is None else wxyz
    return Pose(vector(position), rpy_of_quaternion((x, y, z, w))).matrix()


def shapes(model: Any, body: int, meshes: Path) -> tuple[tuple[Visual, ...], tuple[Visual, ...]]:
    """A body's visuals and collision shapes. An ellipsoid becomes its box; a plane is left out."""
    visuals, collisions = [], []
    for geom in model.body_geomadr[body] + np.arange(model.body_geomnum[body]):
        material = model.geom_matid[geom]
        rgba = model.geom_rgba[geom] if material < 0 else model.mat_rgba[material]
        origin = frame(model.geom_pos[geom], model.geom_quat[geom])
        masks = _masks(model, geom)
        for shape, within in _parts(model, geom, meshes):
            pose = Pose.from_matrix(origin @ within)
            if model.geom_group[geom] < _SHOWN_GROUPS:
                visuals.append(Visual(shape, pose, tuple(rgba.tolist()), masks))
            if any(masks):
                collisions.append(Visual(shape, pose, None, masks))
    return tuple(visuals), tuple(collisions)


def _masks(model: Any, geom: int) -> tuple[int, int]:
    """Each explicit <pair> has a bit of its own, above the 32 of contype and conaffinity."""
    first, second = (
        int(own[geom]) % (1 << 32) + sum(1 << (32 + k) for k, x in enumerate(paired) if x == geom)
        for own, paired in (
            (model.geom_contype, model.pair_geom1),
            (model.geom_conaffinity, model.pair_geom2),
        )
    )
    return first, second


def excluded_pairs(model: Any, bodies: Sequence[str]) -> set[frozenset[str]]:
    """The bodies of each <exclude>, unless a <pair> of their geoms overrules it."""
    signatures = set(model.exclude_signature.tolist()) - set(model.pair_signature.tolist())
    return {frozenset(bodies[k] for k in divmod(x, 1 << 16)) for x in signatures}


def _parts(
    model: Any, geom: int, meshes: Path
) -> list[tuple[Box | Cylinder | Sphere | Mesh, Array]]:
    kind, size, here = model.geom_type[geom], model.geom_size[geom], np.eye(4)
    radius, half = size[:2].tolist()
    if kind == _SPHERE:
        return [(Sphere(radius), here)]
    if kind in (_CYLINDER, _CAPSULE):
        ends = [frame(np.array([0, 0, z])) for z in (-half, half) if kind == _CAPSULE]
        return [(Cylinder(radius, 2 * half), here), *((Sphere(radius), end) for end in ends)]
    if kind == _MESH and model.mesh_pathadr[mesh := model.geom_dataid[geom]] >= 0:
        file = model.paths[model.mesh_pathadr[mesh] :].partition(b"\0")[0].decode()
        centred = frame(model.mesh_pos[mesh], model.mesh_quat[mesh])  # by MuJoCo, not in the file
        shape = Mesh(str(meshes / file), vector(model.mesh_scale[mesh]))
        return [(shape, np.asarray(np.linalg.inv(centred)))]
    return [(Box(vector(2 * size)), here)] if kind in (_BOX, _ELLIPSOID, _MESH) else []


def effort_limits(model: Any) -> list[float]:
    """What each joint's motors can give, with those of all that follows it and nothing else."""
    leaders = {model.eq_obj1id[k]: k for k in _mimic_equalities(model)}
    follows = np.zeros((model.njnt, model.njnt))  # each joint's speed, from its last leader's
    for joint in range(model.njnt):
        leader, ratio = joint, 1.0
        for _ in leaders:  # which bounds a circle of them
            if leader in leaders:
                ratio *= model.eq_data[leaders[leader], 1]
                leader = model.eq_obj2id[leaders[leader]]
        follows[joint, leader] = ratio
    driven = [("jnt", _ON_JOINT, k, follows[k]) for k in range(model.njnt)]
    for k, wraps in _fixed_tendons(model).items():
        driven += [
            ("tendon", _ON_TENDON, k, model.wrap_prm[wraps] @ follows[model.wrap_objid[wraps]])
        ]
    efforts = np.zeros(model.njnt)
    for owner, kinds, k, ratios in driven:
        force = sum(_most_effort(model, actuator) for actuator in _actuators(model, kinds, k))
        if len(moved := np.flatnonzero(ratios)) == 1:
            efforts[moved] += abs(ratios[moved]) * min(force, _clamp(model, owner, k))
    return [effort or _clamp(model, "jnt", k) for k, effort in enumerate(efforts.tolist())]


def drive_values(model: Any, joint: int) -> dict[str, Any]:
    """A joint's armature, damping, friction and spring."""
    values = _losses(model, "dof", model.jnt_dofadr[joint], _actuators(model, _ON_JOINT, joint))
    if stiffness := float(model.jnt_stiffness[joint]):
        rest = float(model.qpos_spring[model.jnt_qposadr[joint]])
        values |= {"spring_stiffness": stiffness, "spring_rest": rest}
    return values


def couplings(model: Any, joints: Sequence[str]) -> list[Coupling]:
    """The fixed tendons that have a rotor or friction."""
    found = []
    for tendon, wraps in _fixed_tendons(model).items():
        if any((losses := _tendon_losses(model, tendon)).values()):
            ratios = tuple((joints[model.wrap_objid[k]], float(model.wrap_prm[k])) for k in wraps)
            found.append(Coupling(model.tendon(tendon).name or f"tendon{tendon}", ratios, **losses))
    return found


def mimics(model: Any, joints: Sequence[str]) -> dict[str, Mimic]:
    """Linear equalities between two joints: y − y₀ = a₀ + a₁ (x − x₀), with x₀ the joint's ref."""
    found = {}
    for k in _mimic_equalities(model):
        follower, leader = model.eq_obj1id[k], model.eq_obj2id[k]
        a0, a1 = model.eq_data[k, :2]
        y0, x0 = model.qpos0[model.jnt_qposadr[[follower, leader]]]
        found[joints[follower]] = Mimic(joints[leader], float(a1), float(y0 + a0 - a1 * x0))
    return found


def omissions(model: Any) -> Iterator[Finding]:
    """What acts in MuJoCo, and is no part of our equation of motion."""

    def nonzero(*fields: str) -> list[int]:
        """Older versions of MuJoCo lack some of the fields."""
        arrays = (getattr(model, field, ()) for field in fields)
        return sorted({int(k) for array in arrays for k in np.nonzero(array)[0]})

    others = set(nonzero("eq_active0")) - set(_mimic_equalities(model))
    spatial = set(range(model.ntendon)).difference(_fixed_tendons(model))
    spatial = {k for k in spatial if any(_tendon_losses(model, k).values())}
    nonlinear = {*nonzero("jnt_stiffnesspoly"), *model.dof_jntid[nonzero("dof_dampingpoly")]}
    tendons = nonzero("tendon_stiffness", "tendon_stiffnesspoly", "tendon_dampingpoly")
    left_out = (
        ("constraint", model.equality, others, "It closes a loop or holds a joint"),
        ("joint", model.joint, nonlinear, "Its spring or damping has a nonlinear part"),
        ("tendon", model.tendon, {*tendons, *spatial}, "It has a spring or a spatial path"),
        ("tendon", model.tendon, nonzero("tendon_limited"), "Its range limits its joints together"),
        ("actuator", model.actuator, nonzero("actuator_dampingpoly"), "It has nonlinear damping"),
        ("link", model.body, nonzero("body_gravcomp"), "MuJoCo carries its weight (gravcomp)"),
    )
    cure = "That is left out here, so the torques and limits lack it."
    for kind, element, indices, problem in left_out:
        if names := [element(k).name or f"number {k}" for k in sorted(indices)]:
            yield Finding("warning", "mjcf-left-out", several(kind, names, 10), f"{problem}.", cure)
    if model.opt.density or model.opt.viscosity:
        yield Finding("warning", "mjcf-left-out", "<option>", "It moves in a fluid.", cure)


def unpowered(model: Any, joints: Sequence[str]) -> Iterator[Finding]:
    """A file with actuators on only some joints may mean the others as passive."""
    if not np.isin(model.actuator_trntype, _ON_JOINT + _ON_TENDON).all() or not model.nu:
        return
    driven = {k for k in range(model.njnt) if _actuators(model, _ON_JOINT, k)}
    fixed = _fixed_tendons(model)
    for tendon in range(model.ntendon):
        if _actuators(model, _ON_TENDON, tendon):
            if tendon not in fixed:
                return
            driven.update(model.wrap_objid[fixed[tendon]])
    tied = _mimic_equalities(model)
    driven.update(model.eq_obj1id[tied], model.eq_obj2id[tied], np.flatnonzero(model.jnt_type == 0))
    if names := [name for k, name in enumerate(joints) if k not in driven]:
        problem = "No actuator drives it in the file. Here it has a motor, unless it is passive."
        cure = f"To say that it is, use {passive_option(names)}."
        yield Finding("note", "passive", several("joint", names), problem, cure)


def _mimic_equalities(model: Any) -> list[int]:
    """A joint can follow only one other."""
    linear = (model.eq_type == _JOINT_EQUALITY) & ~model.eq_data[:, 2:5].any(axis=1)
    usable = np.flatnonzero(linear & (model.eq_obj2id >= 0) & (model.eq_active0 != 0))
    return list({model.eq_obj1id[k]: int(k) for k in usable}.values())


def _fixed_tendons(model: Any) -> dict[int, Any]:
    """The wraps of each tendon that is a sum of joints' positions."""
    wraps = (
        first + np.arange(count)
        for first, count in zip(model.tendon_adr, model.tendon_num, strict=True)
    )
    return {k: x for k, x in enumerate(wraps) if model.wrap_type[x[0]] == _WRAPS_JOINT}


def _tendon_losses(model: Any, tendon: int) -> dict[str, float]:
    return _losses(model, "tendon", tendon, _actuators(model, _ON_TENDON, tendon))


def _actuators(model: Any, kinds: Sequence[int], target: int) -> list[int]:
    acting = np.isin(model.actuator_trntype, kinds) & (model.actuator_trnid[:, 0] == target)
    return [int(k) for k in np.flatnonzero(acting)]


def _losses(model: Any, owner: str, index: int, actuators: list[int]) -> dict[str, float]:
    """An actuator's own rotor and damping count with the square of its gear."""
    values = {}
    for ours, theirs in _LOSSES.items():
        own, geared = (getattr(model, f"{x}_{theirs}", None) for x in (owner, "actuator"))
        values[ours] = 0.0 if own is None else float(own[index])
        if geared is not None:
            values[ours] += float(sum(geared[k] * _gear(model, k) ** 2 for k in actuators))
    return values


def _gear(model: Any, actuator: int) -> float:
    return abs(float(model.actuator_gear[_row(model, "out", actuator), 0]))


def _row(model: Any, kind: str, actuator: int) -> int:
    """Its first control or output. In older versions of MuJoCo, each has exactly one."""
    return int(getattr(model, f"actuator_{kind}adr", range(model.nu))[actuator])


def _most_effort(model: Any, actuator: int) -> float:
    """A servo's ctrlrange is one of positions, so only a plain motor's limits the force."""
    group, gear = int(model.actuator_group[actuator]), _gear(model, actuator)
    if not gear or (group >= 0 and model.opt.disableactuator >> group & 1):
        return 0.0
    force, control = math.inf, _row(model, "ctrl", actuator)
    if model.actuator_forcelimited[actuator]:
        force = _symmetric_limit(model.actuator_forcerange[actuator])
    kinds = (model.actuator_dyntype, model.actuator_gaintype, model.actuator_biastype)
    if not any(kind[actuator] for kind in kinds) and model.actuator_ctrllimited[control]:
        gain = abs(model.actuator_gainprm[actuator, 0])
        force = min(force, gain * _symmetric_limit(model.actuator_ctrlrange[control]))
    return force * gear


def _clamp(model: Any, owner: str, index: int) -> float:
    """The actuatorfrcrange of a joint or a tendon."""
    if not getattr(model, f"{owner}_actfrclimited")[index]:
        return math.inf
    return _symmetric_limit(getattr(model, f"{owner}_actfrcrange")[index])


def _symmetric_limit(limits: Any) -> float:
    """The smaller side of a range, or the only one of a motor that acts one way."""
    low, high = limits.tolist()
    return float(min(-low, high) if low < 0 < high else max(-low, high))
