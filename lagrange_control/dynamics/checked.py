"""A backend's methods, wrapped with checks of their arguments."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from lagrange_control.arrays import all_finite
from lagrange_control.dynamics.pinocchio_backend import PinocchioBackend
from lagrange_control.dynamics.states import apply, shaped
from lagrange_control.errors import SingularError


def checked_method(
    backend: PinocchioBackend, joint_names: Sequence[str], name: str, arguments: Sequence[str]
) -> Callable[..., Any]:
    """The method `name`, for one state or a batch, which raises on a wrong shape or value."""
    inverts = name.startswith("forward_dynamics")

    def checked(*values: ArrayLike) -> Any:
        states = shaped(joint_names, dict(zip(arguments, values, strict=True)))
        if states["q"].ndim == 1:
            result, finite = apply(getattr(backend, name), states), False
        else:
            result, finite = backend.batch(name, states)
        parts = result if isinstance(result, tuple) else [result]
        if inverts and not (finite or all(map(all_finite, parts))):
            raise SingularError(
                "The acceleration is not finite: M is singular at this position, or v or tau "
                "is too large."
            )
        return result

    return backend.with_fast_path(name, checked)
