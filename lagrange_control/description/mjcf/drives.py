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


def drive_values(model: Any, joint: int) -> dict[str, Any]:
    """A joint's armature, damping, friction, spring and effort limit."""
    actuators = _actuators(model, _ON_JOINT, joint)
    effort = sum(_most_effort(model, k) for k in actuators) or math.inf
    if model.jnt_actfrclimited[joint]:
        effort = min(effort, _symmetric_limit(model.jnt_actfrcrange[joint]))
    values = _losses(model, "dof", model.jnt_dofadr[joint], actuators) | {"effort": effort}
    if stiffness := float(model.jnt_stiffness[joint]):
        rest = float(model.qpos_spring[model.jnt_qposadr[joint]])
        values |= {"spring_stiffness": stiffness, "spring_rest": rest}
    return values


def couplings(model: Any, joints: Sequence[str]) -> list[Coupling]:
    """The fixed tendons that have a rotor or friction."""
    found = []
    for tendon, wraps, losses in _tendons(model):
        if (model.wrap_type[wraps] == _WRAPS_JOINT).all():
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
    spatial = [k for k, wraps, _ in _tendons(model) if model.wrap_type[wraps[0]] != _WRAPS_JOINT]
    nonlinear = sorted(
        {*nonzero("jnt_stiffnesspoly"), *model.dof_jntid[nonzero("dof_dampingpoly")]}
    )
    tendons = nonzero("tendon_stiffness", "tendon_stiffnesspoly", "tendon_dampingpoly")
    left_out = (
        ("constraint", model.equality, others, "It closes a loop or holds a joint"),
        ("joint", model.joint, nonlinear, "Its spring or damping has a nonlinear part"),
        ("tendon", model.tendon, sorted({*tendons, *spatial}), "It has a spring or a spatial path"),
        ("actuator", model.actuator, nonzero("actuator_dampingpoly"), "It has nonlinear damping"),
        ("link", model.body, nonzero("body_gravcomp"), "MuJoCo carries its weight (gravcomp)"),
    )
    cure = "That is left out here, so the torques lack it."
    for kind, element, indices, problem in left_out:
        if names := [element(k).name or f"number {k}" for k in indices]:
            yield Finding("warning", "mjcf-left-out", several(kind, names, 10), f"{problem}.", cure)
    if model.opt.density or model.opt.viscosity:
        yield Finding("warning", "mjcf-left-out", "<option>", "It moves in a fluid.", cure)


def unpowered(model: Any, joints: Sequence[str]) -> Iterator[Finding]:
    """A file with actuators on only some joints may mean the others as passive."""
    if not np.isin(model.actuator_trntype, _ON_JOINT + _ON_TENDON).all() or not model.nu:
        return
    driven = {k for k in range(model.njnt) if _actuators(model, _ON_JOINT, k)}
    for tendon in range(model.ntendon):
        if _actuators(model, _ON_TENDON, tendon):
            wraps = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
            if (model.wrap_type[wraps] != _WRAPS_JOINT).any():
                return
            driven.update(model.wrap_objid[wraps])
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


def _tendons(model: Any) -> Iterator[tuple[int, Any, dict[str, float]]]:
    """Those with a rotor or friction: each one's index, its wraps, and those figures."""
    for k in range(model.ntendon):
        losses = _losses(model, "tendon", k, _actuators(model, _ON_TENDON, k))
        if any(losses.values()):
            yield k, model.tendon_adr[k] + np.arange(model.tendon_num[k]), losses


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
            values[ours] += float(geared[actuators] @ model.actuator_gear[actuators, 0] ** 2)
    return values


def _most_effort(model: Any, actuator: int) -> float:
    """A servo's ctrlrange is one of positions, so only a plain motor's limits the force."""
    force = math.inf
    if model.actuator_forcelimited[actuator]:
        force = _symmetric_limit(model.actuator_forcerange[actuator])
    kinds = (model.actuator_dyntype, model.actuator_gaintype, model.actuator_biastype)
    if model.actuator_ctrllimited[actuator] and not any(kind[actuator] for kind in kinds):
        gain = abs(model.actuator_gainprm[actuator, 0])
        force = min(force, gain * _symmetric_limit(model.actuator_ctrlrange[actuator]))
    gear = abs(model.actuator_gear[actuator, 0])
    return float(force * gear) if gear else 0.0


def _symmetric_limit(limits: Any) -> float:
    """The smaller side of a range, or the only one of a motor that acts one way."""
    low, high = limits.tolist()
    return float(min(-low, high) if low < 0 < high else max(-low, high))
