import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lagrange_control as lc
from lagrange_control.settings.catalog import all_settings

TEXT = st.text("abé_/ 漢", max_size=9)


@given(st.lists(TEXT, min_size=1, max_size=4), TEXT, st.integers(0, 4), st.integers(0, 4))
def test_states_are_read_as_rclpy_reads_them(names, frame, velocities, efforts):
    from rclpy.serialization import serialize_message
    from sensor_msgs.msg import JointState

    from lagrange_control.ros.messages.wire import read_state

    rng = np.random.default_rng(0)
    for order in (names, names, names[::-1], names):  # field by field, and then by its layout
        rows = [rng.normal(size=size).tolist() for size in (len(names), velocities, efforts)]
        message = JointState(name=order, position=rows[0], velocity=rows[1], effort=rows[2])
        message.header.frame_id, message.header.stamp.sec = frame, int(rng.integers(2**31))
        message.header.stamp.nanosec = 5
        stamp, read_names, table = read_state(serialize_message(message))
        assert (stamp, list(read_names)) == (message.header.stamp.sec * 10**9 + 5, order)
        if velocities in (0, len(names)):
            expected = [row if len(row) == len(names) else [np.nan] * len(names) for row in rows]
            np.testing.assert_array_equal(table, expected)
        else:
            assert table is None


def test_a_state_of_the_same_size_with_other_lengths_is_not_read_by_the_last_ones_layout():
    from rclpy.serialization import serialize_message
    from sensor_msgs.msg import JointState

    from lagrange_control.ros.messages.wire import read_state

    for split in (2, 2, 1, 3, 4, 2):
        rest = [0.0] * 4
        state = JointState(name=["a", "b"], position=[1.0, 2.0], velocity=rest[:split])
        state.effort = rest[split:]
        assert (read_state(serialize_message(state))[2] is None) is (split != 2)


@pytest.mark.parametrize(
    ("kind", "field"), [("Float64MultiArray", "data"), ("JointState", "effort")]
)
@given(st.lists(TEXT, min_size=1, max_size=4, unique=True))
def test_commands_are_written_as_rclpy_writes_them(kind, field, names):
    from rclpy.serialization import deserialize_message

    from lagrange_control.ros.messages.wire import CommandFormat

    wire = CommandFormat(all_settings({"command_type": kind}), names)
    command = np.arange(len(names)) - 0.25
    (raw,) = wire.write(7 * 10**9 + 3, command)
    assert list(getattr(deserialize_message(raw, wire.type), field)) == command.tolist()
    np.testing.assert_array_equal(wire.read([raw]), command)
    assert wire.read(wire.write(0, command * np.nan)) is None


@given(st.lists(TEXT, min_size=1, max_size=3, unique=True), TEXT, st.integers(1, 3), st.booleans())
def test_trajectories_are_read_as_rclpy_reads_them(names, frame, order, has_efforts):
    from rclpy.serialization import serialize_message

    from lagrange_control.ros.messages import trajectory_messages as messages

    tables = np.random.default_rng(0).normal(size=(4, 3, len(names)))
    efforts = tables[3] if has_efforts else None
    sent = lc.Trajectory([0, 0.5, 2.25], *tables[:order], joint_names=names, efforts=efforts)
    message = messages.trajectory_message(sent)
    message.header.frame_id, message.header.stamp.sec, message.header.stamp.nanosec = frame, 7, 3
    stamp, trajectory = messages.read_trajectory(serialize_message(message))
    assert stamp == 7 * 10**9 + 3
    np.testing.assert_equal(vars(trajectory), vars(sent))
    np.testing.assert_equal(vars(messages.trajectory_of(message)), vars(sent))


def test_accelerations_on_some_points_only_are_kept():
    from rclpy.serialization import serialize_message

    from lagrange_control.ros.messages import trajectory_messages as messages

    given = lc.Trajectory([0, 1, 2, 3], [0, 1, 4, 9], [0, 2, 4, 6], [0, 2, 2, 5], joint_names="a")
    message = messages.trajectory_message(given)
    message.points[1].accelerations = message.points[2].accelerations = []
    _, read = messages.read_trajectory(serialize_message(message))
    np.testing.assert_allclose(read.accelerations, given.accelerations)  # those of t² in between
