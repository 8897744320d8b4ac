"""Which joints make a mass matrix singular."""

from collections.abc import Sequence

import numpy as np

from lagrange_control.arrays import Array

# Rounding in M is about 1e-16 of its largest entry. A gripper's finger on a tonne of arm is 1e-10.
_NEGLIGIBLE = 1e-13


def singular_joints(mass_matrices: Array, joint_names: Sequence[str]) -> list[str]:
    """The joints that take part in a motion with no inertia, at any of the sampled poses."""
    values, vectors = np.linalg.eigh(mass_matrices)
    weightless = values <= _NEGLIGIBLE * np.abs(values).max(axis=1, keepdims=True)
    share = (vectors**2 * weightless[:, None, :]).sum(axis=2).max(axis=0)
    return [name for name, part in zip(joint_names, share, strict=True) if part > 0.01]


def singular_message(names: Sequence[str]) -> str:
    """The cause and the ways out."""
    return (
        f"The mass matrix is singular: nothing with inertia moves with {', '.join(names)}. "
        "Lock such a joint by leaving it out of `joints`, give its link an <inertial>, or give it "
        f"rotor inertia with the setting joint.{names[0]}.armature."
    )
