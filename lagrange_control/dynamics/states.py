"""The checks on the states that users hand to a Model, and the loop over a batch of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, all_finite, as_numbers
from lagrange_control.errors import InputError


def shaped(joint_names: Sequence[str], given: Mapping[str, ArrayLike]) -> dict[str, Array]:
    """The states as arrays of one shape, (n,) or (N, n). Arrays of floats are not copied."""
    size = len(joint_names)
    states = {}
    for name, values in given.items():
        state = states[name] = as_numbers(values, name)
        if state.ndim not in (1, 2) or state.shape[-1] != size:
            raise InputError(
                f"{name} must have shape ({size},) or (N, {size}), not {state.shape}. "
                f"The joints are: {', '.join(joint_names)}."
            )
    if len({state.shape for state in states.values()}) > 1:
        shapes = ", ".join(f"{name} {state.shape}" for name, state in states.items())
        raise InputError(f"The states must have the same shape, not {shapes}.")
    return states


def require_finite(states: Mapping[str, Array]) -> None:
    """Raise InputError for the first state that holds NaN or an infinity."""
    for name, state in states.items():
        if not all_finite(state):
            raise InputError(f"{name} holds a value that is not finite.")


def apply(function: Callable[..., Any], states: Mapping[str, Array]) -> Any:
    """A function of one finite state, applied to that state or to each row of a batch.

    If it returns a tuple of arrays, so does the batch.
    """
    require_finite(states)
    # Pinocchio's bindings misread arrays with unusual strides.
    arrays = [np.ascontiguousarray(state) for state in states.values()]
    if arrays[0].ndim == 1:
        return function(*arrays)
    example = function(*(array[0] if len(array) else np.ones(array.shape[1]) for array in arrays))
    several = isinstance(example, tuple)
    axis = 1 if several else 0
    result = np.empty(np.insert(np.array(np.shape(example), dtype=int), axis, len(arrays[0])))
    rows = result.swapaxes(0, axis)
    for row, sample in enumerate(zip(*arrays, strict=True)):
        rows[row] = function(*sample)
    return tuple(result) if several else result
