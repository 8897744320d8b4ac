"""The examples of underactuated arms run as they are, and end upright."""

import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "upright", "options"),
    [
        ("triple_pendulum_balance", [np.pi / 2, 0, 0], {"duration": 3.4}),
        ("acrobot_swing_up", [0, 0], {}),
        ("cart_pole_mpc", [0, 0], {}),
    ],
)
def test_it_ends_upright_and_draws_its_picture(name, upright, options, tmp_path):
    log = runpy.run_path(EXAMPLES / f"{name}.py")["main"](tmp_path / "picture.png", **options)
    assert abs(log.position - upright).max() > 0.05
    np.testing.assert_allclose(log.position[-20:] - upright, 0, atol=0.03)
    assert (tmp_path / "picture.png").stat().st_size > 10_000
