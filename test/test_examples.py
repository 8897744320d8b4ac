"""The examples run as they are, and do what they say."""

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


def test_the_peg_goes_to_the_bottom_of_its_hole(tmp_path):
    tip, log = runpy.run_path(EXAMPLES / "peg_in_hole.py")["main"](tmp_path / "picture.png")
    np.testing.assert_allclose(tip, [0, 0, -0.035], atol=6e-4)
    assert log.external_wrench[-1, 2] == pytest.approx(10, abs=0.5)


def test_the_table_is_wiped_at_ten_newtons(tmp_path):
    log = runpy.run_path(EXAMPLES / "wipe_table.py")["main"](tmp_path / "picture.png", None)
    assert abs(log.external_wrench[log.time > 1.6, 2] - 10).mean() < 0.3
