"""lqr balances through the real nodes, whose commands hold only the motors."""

import numpy as np
import pytest

import lagrange_control as lc


@pytest.mark.parametrize(
    ("robot", "start", "joints"),
    [("cart_pole", [0.1, 0.2], {"joints": ["slider"]}), ("acrobot", [0.03, -0.03], {})],
)
def test_the_nodes_balance_an_arm_that_is_heavier_than_its_model(rig, robot, start, joints):
    from std_msgs.msg import Float64MultiArray

    from lagrange_control.ros.tools.client import Recorder

    both = {"robot": robot, "rate": 100.0}
    commands = rig.listen(Float64MultiArray, "effort_controller/commands")
    recorder = Recorder(rig.node, "joint_states", lc.load_robot(robot).joint_names)
    lqr = {"law": "lqr", "lqr_equilibrium": 0.0, "use_sim_time": True, "state_timeout": 5.0}
    rig.start("plant", **both, lockstep=True, initial_position=start, mass_scale=1.1, delay=0.01)
    states = rig.until(recorder.read)  # it waits for a command, so nothing is missed
    rig.start("controller", **both, **joints, **lqr)
    rig.until(lambda: states.extend(recorder.read()) or states[-1].stamp > 6e9)
    np.testing.assert_allclose(states[-1].table[:2], 0, atol=0.005)
    assert max(abs(state.table[0]).max() for state in states) > 0.1
    assert {len(command.data) for command in rig.until(lambda: commands)} == {1}
