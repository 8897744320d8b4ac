"""JointState messages, written as each ROS tool writes them."""

from typing import NamedTuple

import numpy as np

JOINT_STATE = "sensor_msgs/msg/JointState"
FIELDS = ("position", "velocity", "effort")
EPOCH = 1_800_000_000 * 10**9


class Message(NamedTuple):
    received: int
    stamp: int
    names: tuple
    position: list
    velocity: list
    effort: list


def driver(count, names=("elbow", "arm/wrist")):
    """Messages 8 ms apart, which arrive up to 2 ms late."""
    phases = 0.008 * np.arange(count)[:, None, None] + np.arange(3 * len(names)).reshape(3, -1)
    return [
        Message(EPOCH + (8 * i + i % 3) * 10**6, EPOCH + 8 * i * 10**6, names, *values)
        for i, values in enumerate((1 + np.sin(phases)).round(9).tolist())
    ]


def assert_holds(log, messages):
    names = messages[0].names
    assert sorted(log.joint_names) == sorted(names)
    stamps = [(x.stamp - messages[0].stamp) / 1e9 for x in messages]
    np.testing.assert_allclose(log.time, stamps, rtol=0, atol=1e-6)
    found = {name: x.tolist() for name, x in log.select(names).channels.items()}
    filled = [name for name in FIELDS if getattr(messages[0], name)]
    assert found == {name: [getattr(x, name) for x in messages] for name in filled}


def _text(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def ros2_echo(messages):
    return _text(
        [*divmod(x.stamp, 10**9), "base_link", *(",".join(map(str, part)) for part in x[2:])]
        for x in messages
    )


def ros1_echo(messages):
    header = ["%time", "field.header.seq", "field.header.stamp", "field.header.frame_id"]
    for name, part in zip(("name", *FIELDS), messages[0][2:], strict=True):
        header += [f"field.{name}{i}" for i in range(len(part))]
    rows = ([x.received, 7, x.stamp, "", *(y for part in x[2:] for y in part)] for x in messages)
    return _text([header, *rows])


def plotjuggler(messages, topic="/joint_states", others=()):
    """Between the messages stand rows of the columns `others`, and each leaves the rest empty."""
    rows = []
    for x in messages:
        row = dict(zip(("sec", "nanosec"), divmod(x.stamp, 10**9), strict=True))
        row = {f"{topic}/header/stamp/{part}": value for part, value in row.items()}
        for field in FIELDS:
            pairs = zip(x.names, getattr(x, field), strict=False)
            row |= {f"{topic}/{name}/{field}": value for name, value in pairs}
        rows += [(x.received, row), (x.received + 1000, dict.fromkeys(others, 4.5))]
    columns = sorted({name for _, row in rows for name in row})
    cells = ([f"{t / 1e9:.6f}", *(row.get(name, "") for name in columns)] for t, row in rows if row)
    return _text([["__time", *columns], *cells])


def record(path, messages, kind, compression=None):
    """A bag of `kind` ros1, SQLITE3 or MCAP. The result is its one file."""
    from rosbags import rosbag1, rosbag2, typesys

    if kind == "ros1":
        store, writer = typesys.get_typestore(typesys.Stores.ROS1_NOETIC), rosbag1.Writer(path)
        writer.chunk_threshold, serialize = 4096, store.serialize_ros1
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[kind])
        serialize = store.serialize_cdr
        if compression:
            mode = rosbag2.CompressionMode[compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        topic = writer.add_connection("/joint_states", JOINT_STATE, typestore=store)
        for x in messages:
            time = store.types["builtin_interfaces/msg/Time"](*divmod(x.stamp, 10**9))
            header = store.types["std_msgs/msg/Header"](*[7] * (kind == "ros1"), time, "")
            arrays = (np.array(part, dtype=float) for part in x[3:])
            message = store.types[JOINT_STATE](header, list(x.names), *arrays)
            writer.write(topic, x.received, serialize(message, JOINT_STATE))
    return path if kind == "ros1" else next(path.glob(f"{path.name}*"))
