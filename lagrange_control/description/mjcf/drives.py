"""A compiled MJCF model's rotors, friction, motors and couplings, and what a Robot cannot hold."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lagrange_control.description.finding import Finding, passive_option, several
from lagrange_control.description.parts import Coupling, Mimic

_ON_JOINT, _ON_TENDON = (0, 1), (3,)  # mjtTrn
_JOINT_EQUALITY, _WRAPS_JOINT = 2, 1  # mjtEq, mjtWrap
_LOSSES = {"armature": "armature", "damping": "damping", "friction": "frictionloss"}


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
        (a0, a1), (y0, x0) = (
            model.eq_data[k, :2],
            model.qpos0[model.jnt_qposadr[[follower, leader]]],
        )
        found[joints[follower]] = Mimic(joints[leader], float(a1), float(y0 + a0 - a1 * x0))
    return found


def omissions(model: Any) -> Iterator[Finding]:
    """What acts in MuJoCo, and is no part of our equation of motion."""

    def nonzero(*fields: str) -> list[int]:
        """Older versions of MuJoCo lack some of the fields."""
        arrays = (getattr(model, field, ()) for field in fields)
        return sorted({int(k) for array in arrays for k in np.nonzero(array)[0]})

    others = sorted(set(nonzero("eq_active0")) - set(_mimic_equalities(model)))
    spatial = set(range(model.ntendon)).difference(_fixed_tendons(model))
    spatial = {k for k in spatial if any(_tendon_losses(model, k).values())}
    nonlinear = sorted(
        {*nonzero("jnt_stiffnesspoly"), *model.dof_jntid[nonzero("dof_dampingpoly")]}
    )
    tendons = nonzero("tendon_stiffness", "tendon_stiffnesspoly", "tendon_dampingpoly")
    left_out = (
        ("constraint", model.equality, others, "It closes a loop or holds a joint"),
        ("joint", model.joint, nonlinear, "Its spring or damping has a nonlinear part"),
        ("tendon", model.tendon, sorted({*tendons, *spatial}), "It has a spring or a spatial path"),
        ("tendon", model.tendon, nonzero("tendon_limited"), "Its range limits its joints together"),
        ("actuator", model.actuator, nonzero("actuator_dampingpoly"), "It has nonlinear damping"),
        ("link", model.body, nonzero("body_gravcomp"), "MuJoCo carries its weight (gravcomp)"),
    )
    cure = "That is left out here, so the torques and limits lack it."
    for kind, element, indices, problem in left_out:
        if names := [element(k).name or f"number {k}" for k in indices]:
            yield Finding("warning", "mjcf-left-out", several(kind, names, 10), f"{problem}.", cure)
    if model.opt.density or model.opt.viscosity:
        yield Finding("warning", "mjcf-left-out", "<option>", "It moves in a fluid.", cure)


def unpowered(model: Any, joints: Sequence[str]) -> Iterator[Finding]:
    """A file with actuators on only some joints may mean the others as passive."""
    if not np.isin(model.actuator_trntype, _ON_JOINT + _ON_TENDON).all() or not model.nu:
        return
    driven, fixed = (
        {k for k in range(model.njnt) if _actuators(model, _ON_JOINT, k)},
        _fixed_tendons(model),
    )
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
