"""A Log from the JointState messages of a ROS 2 or ROS 1 bag, with no ROS installed."""

import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from lagrange_control.errors import LagrangeError, LagrangeWarning, LogError, UnavailableError
from lagrange_control.files import PathLike
from lagrange_control.logs.joint_states import FIELDS, MOST_MESSAGES, JointStates, choose_topic
from lagrange_control.logs.kinds import BAG_MARKS, bag_kind, head_of
from lagrange_control.logs.log import Log
from lagrange_control.progress import progress

try:
    from rosbags import rosbag1, rosbag2, typesys

    from lagrange_control.logs.bag_repair import JOINT_STATE, REPAIRS, unpack, zstd
except ImportError:
    raise UnavailableError("Reading a bag needs rosbags: pip install rosbags --upgrade") from None


def read_bag(path: PathLike, topic: str | None = None) -> Log:
    """Read a rosbag2 folder or one of its files, or a ROS 1 bag, as far as it goes.

    Without `topic`, it is the only JointState topic, or the only one named `joint_states`.
    """
    source, states = Path(path), JointStates(str(path))
    try:
        with ExitStack() as stack:
            readers = _readers(source.parent if source.name == "metadata.yaml" else source, stack)
            found = [x for r in readers for x in r.connections if x.msgtype == JOINT_STATE]
            if not found:
                raise LogError(f"the bag has no topic of type {JOINT_STATE}.")
            chosen = choose_topic(sorted({x.topic for x in found}), topic)
            count = sum(x.msgcount for x in found if x.topic == chosen)
            if count > MOST_MESSAGES:
                raise LogError(f"{chosen} has {count} messages, and the limit is {MOST_MESSAGES}.")
            for message, received, node in progress(_messages(readers, chosen), "Reading", count):
                header, arrays = message.header, [getattr(message, name) for name in FIELDS]
                stamp = header.stamp.sec * 10**9 + header.stamp.nanosec
                states.add(tuple(message.name), arrays, stamp, received, (node, header.frame_id))
        return states.log()
    except LogError as error:
        raise LogError(f"{path}: {error}") from None
    except (LagrangeError, Warning):
        raise
    except Exception as error:  # SQLite, the decompressors and the decoder each have their own
        raise LogError(f"{path}: cannot read it as a rosbag2 or ROS 1 bag: {error}") from None


def _messages(readers: list[Any], topic: str) -> Iterator[tuple[Any, int, str | None]]:
    """Each message, its arrival in ns, and the node that sent it, which only ROS 1 records."""
    for reader in readers:
        # JointState is the same in every distribution of either ROS.
        is_ros1, stores = isinstance(reader, rosbag1.Reader), typesys.Stores
        types = typesys.get_typestore(stores.ROS1_NOETIC if is_ros1 else stores.ROS2_HUMBLE)
        decode = types.deserialize_ros1 if is_ros1 else types.deserialize_cdr
        wanted = [x for x in reader.connections if (x.topic, x.msgtype) == (topic, JOINT_STATE)]
        for connection, received, raw in reader.messages(wanted) if wanted else ():
            if not is_ros1 and raw[:4] == BAG_MARKS["zstd"]:  # only its folder would have said so
                raw = zstd.decompress(raw)
            yield decode(raw, JOINT_STATE), received, getattr(connection.ext, "callerid", None)


def _readers(path: Path, stack: ExitStack) -> list[Any]:
    if not path.is_dir():
        return [_reader(path, stack)]
    with suppress(Exception):  # a recorder that was killed wrote no metadata.yaml
        return [stack.enter_context(rosbag2.Reader(path))]
    *whole, last = _files_in(path)
    readers = [_reader(file, stack) for file in whole]
    try:
        readers.append(_reader(last, stack))
    except LogError as error:
        if not readers:
            raise
        warnings.warn(f"{last} is left out: {error}", LagrangeWarning, stacklevel=2)
    return readers


def _files_in(folder: Path) -> list[Path]:
    """A recording's files in order. Of one that was being compressed, the original is whole."""
    patterns = ("*.db3.zstd", "*.mcap.zstd", "*.db3", "*.mcap")
    files = {x.name.removesuffix(".zstd"): x for pattern in patterns for x in folder.glob(pattern)}
    if not files:
        raise LogError("this folder has no .mcap or .db3 file, so it is no rosbag2 recording.")
    if len({re.sub(r"_\d+\.\w+$", "", name) for name in files}) > 1:
        raise LogError(f"this folder holds several recordings. Give one, such as {min(files)}.")
    return [files[name] for name in sorted(files, key=lambda name: (len(name), name))]


def _reader(path: Path, stack: ExitStack) -> Any:
    """The library's reader of one file, or of a copy that is unpacked or mended."""
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lagrange-")))
    source, is_whole = path.resolve(strict=True), True
    if bag_kind(head_of(source)) == "zstd":
        is_whole, source = unpack(source, scratch / "unpacked"), scratch / "unpacked"
    if (kind := bag_kind(head_of(source))) not in REPAIRS:
        if not is_whole or not head_of(source):
            raise LogError("it is empty, or was cut short before its first message.")
        packed = "a zstd archive of something that is " * (source.parent == scratch)
        raise LogError(f"this is {packed}no rosbag2 recording and no ROS 1 bag.")
    reader = rosbag1.Reader if kind == "ros1" else rosbag2.Reader
    # The library goes by a file's ending, and does not see what is still in SQLite's journal.
    (link := scratch / f"whole.{kind}").symlink_to(source)
    journal = source.with_name(source.name + "-wal")
    if is_whole and not head_of(journal):
        with suppress(Exception):
            return stack.enter_context(reader(link))
    repair, tool = REPAIRS[kind]
    try:
        repair(source, scratch / f"mended.{kind}")
        mended: Any = stack.enter_context(reader(scratch / f"mended.{kind}"))
        if not any(connection.msgcount for connection in mended.connections):
            raise LogError("no whole JointState message is left")
    except Exception as error:
        raise LogError(f"it is cut short or damaged ({error}). Try `{tool}`.") from None
    message = f"{path} was cut short, as by a crash, and is read as far as it goes."
    warnings.warn(message, LagrangeWarning, stacklevel=2)
    return mended
