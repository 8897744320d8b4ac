import sys
from importlib.util import find_spec

import numpy as np
import pytest

import lagrange_control as lc

# Skipping at import would make ROS's launch_testing plugin skip every other test file too.
pytestmark = pytest.mark.skipif(not find_spec("rosbags"), reason="rosbags is not installed")
if find_spec("rosbags"):
    from rosbags import rosbag2, typesys

    STORE = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
JOINT_STATE = "sensor_msgs/msg/JointState"
START = 1_800_000_000 * 10**9


def state(milliseconds, names, position, effort=(), topic="/joint_states"):
    return topic, milliseconds, names, position, effort


def typed(topic, milliseconds, names, position, effort):
    stamp = 0 if milliseconds is None else START + milliseconds * 10**6
    time = STORE.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    arrays = (np.array(x, dtype=float) for x in (position, (), effort))
    header = STORE.types["std_msgs/msg/Header"](time, "")
    return topic, STORE.types[JOINT_STATE](header, list(names), *arrays)


def record(path, messages, storage="SQLITE3"):
    """The messages arrive 7 ms apart, whatever their stamps say."""
    messages = [typed(*message) for message in messages]
    with rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage]) as writer:
        topics = {
            topic: writer.add_connection(topic, JOINT_STATE, typestore=STORE)
            for topic in dict(messages)
        }
        for index, (topic, message) in enumerate(messages):
            raw = STORE.serialize_cdr(message, JOINT_STATE)
            writer.write(topics[topic], START + 7_000_000 * index, raw)
    return path


@pytest.mark.parametrize(("storage", "suffix"), [("SQLITE3", "db3"), ("MCAP", "mcap")])
def test_values_follow_their_names_and_their_stamps(tmp_path, storage, suffix):
    messages = [
        state(0, "ab", [1, 2], [10, 20]),
        state(3, "ab", [5, 6], [50, 60]),
        state(1, "ba", [4, 3], [40, 30]),
        state(2, "g", [9]),
        state(4, "", []),
    ]
    bag = record(tmp_path / "bag", messages, storage)
    for log in map(lc.load_log, (bag, *bag.glob(f"*.{suffix}"))):
        assert log.joint_names == ("a", "b", "g")
        assert log.time.tolist() == [0, 0.001, 0.002, 0.003]
        gap = np.nan
        np.testing.assert_equal(
            log.position, [[1, 2, gap], [3, 4, gap], [gap, gap, 9], [5, 6, gap]]
        )
        np.testing.assert_equal(log.effort[:, 0], [10, 30, gap, 50])
        assert log.velocity is None


def test_unstamped_messages_are_timed_by_their_arrival(tmp_path):
    bag = record(tmp_path / "bag", [state(None, "a", [x]) for x in range(3)])
    assert lc.load_log(bag).time.tolist() == [0, 0.007, 0.014]


def test_the_topic_is_the_usual_one_or_must_be_chosen(tmp_path):
    messages = [state(0, "a", [1]), state(0, "a", [2], topic="/controller/reference")]
    assert lc.load_log(record(tmp_path / "one", messages)).position == 1
    bag = record(tmp_path / "two", [*messages, state(0, "a", [3], topic="/franka/joint_states")])
    assert lc.load_log(bag, topic="franka/joint_states").position == 3
    with pytest.raises(lc.LogError, match=r"choose .*/franka/joint_states"):
        lc.load_log(bag)
    with pytest.raises(lc.LogError, match="Did you mean '/joint_states'"):
        lc.load_log(bag, topic="/joint_state")


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "no topic of type"),
        ([state(0, "", [])], "no message"),
        ([state(0, "ab", [1])], "names 2 joints, but has 1"),
        ([state(0, "aa", [1, 2])], "twice"),
        ([state(5000, "a", [1]), state(0, "a", [1])], "backwards"),
    ],
)
def test_a_bad_recording_says_why(tmp_path, messages, cause):
    with pytest.raises(lc.LogError, match=cause):
        lc.load_log(record(tmp_path / "bag", messages))


@pytest.mark.parametrize("name", ["x.mcap", "x.db3", "metadata.yaml", "other"])
def test_what_is_no_bag_says_so(tmp_path, name):
    (tmp_path / name).write_text("time,a/position\n" * 100)
    with pytest.raises(lc.LogError, match="rosbag2"):
        lc.load_log(tmp_path / name if name.startswith("x") else tmp_path)


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags", None)
    monkeypatch.delitem(sys.modules, "lagrange_control.logs.bags", raising=False)
    with pytest.raises(lc.UnavailableError, match="pip install rosbags"):
        lc.load_log(tmp_path)
