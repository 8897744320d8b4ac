from lagrange_control.autotune.probe_range import REACH
from lagrange_control.autotune.relay import Relay


def test_a_push_that_an_error_in_gravity_overcomes_grows_before_the_joint_leaves_its_range():
    """A frictionless joint is set off by that error, and not by the first, tiny push."""
    inertia, error, dt = 0.85, 0.1, 1e-3
    relay, q, v, farthest = Relay(0.0, 0.004, 70.0, 1.0, 1e-3), 0.0, 0.0, 0.0
    while not relay.is_done:
        v += dt * (relay.torque(q, v, 0.0, dt) + error) / inertia
        q += dt * v
        farthest = max(farthest, abs(q))
    assert farthest < REACH
