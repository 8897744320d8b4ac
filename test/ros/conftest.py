import os
from pathlib import Path

import pytest

from lagrange_control.ros.base.isolation import has_ros, isolate


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.ros)
            item.add_marker(pytest.mark.skipif(not has_ros(), reason="rclpy is not installed"))


@pytest.fixture(scope="module")
def ros():
    from lagrange_control.ros.base.process import ros_context

    before = dict(os.environ)
    isolate()
    with ros_context():
        yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def rig(ros, tmp_path):
    from support.ros_rig import Rig

    with Rig(tmp_path) as rig:
        yield rig
    for output in tmp_path.glob("*.txt"):
        assert "Traceback" not in output.read_text()


@pytest.fixture
def arm(rig):
    """A scripted arm under a controller in simulated time, so that a slow machine does no harm."""
    from support.ros_rig import ScriptedArm

    rig.controller = rig.start("controller", use_sim_time=True, state_timeout=1e4)
    return ScriptedArm(rig)


@pytest.fixture
def forward(rig):
    """A node with a forward controller's name and `joints` parameter."""
    import rclpy

    def create(joints, name="effort_controller", **parameters):
        node = rclpy.create_node(name, namespace=rig.namespace)
        node.declare_parameters("", [("joints", joints), *parameters.items()])
        rig.executor.add_node(node)
        rig.callback(node.destroy_node)
        return node

    return create
