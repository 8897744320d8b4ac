"""A Log from the JointState messages of a ROS 2 or ROS 1 bag, with no ROS installed.

The library's readers need an index, so a bag that a crash cut short is read from a mended copy.
"""

import io
import re
import shutil
import sqlite3
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

from rosbags import rosbag1, rosbag2, typesys
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_uint32

from lagrange_control.errors import LagrangeError, LogError, warn
from lagrange_control.files import PathLike
from lagrange_control.logs.joint_states import FIELDS, MOST_MESSAGES, JointStates, choose_topic
from lagrange_control.logs.kinds import BAG_MARKS, bag_kind, head_of
from lagrange_control.logs.log import Log
from lagrange_control.progress import progress

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

JOINT_STATE = "sensor_msgs/msg/JointState"
MOST_UNPACKED = 50_000_000_000  # bytes
_BLOCK = 1 << 16
_MCAP_RECORD = struct.Struct("<BQ")  # its kind and length
_MCAP_CHUNK = struct.Struct("<28xI")  # up to the length of its compression's name
_HEADER, _FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 1, 2, 3, 4, 5, 6, 15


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
        warn(f"{last} is left out: {error}")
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
        is_whole, source = _unpack(source, scratch / "unpacked"), scratch / "unpacked"
    if (kind := bag_kind(head_of(source))) not in _REPAIRS:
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
    repair, tool = _REPAIRS[kind]
    try:
        repair(source, scratch / f"mended.{kind}")
        mended: Any = stack.enter_context(reader(scratch / f"mended.{kind}"))
        if not any(connection.msgcount for connection in mended.connections):
            raise LogError("no whole JointState message is left")
    except Exception as error:
        raise LogError(f"it is cut short or damaged ({error}). Try `{tool}`.") from None
    warn(f"{path} was cut short, as by a crash, and is read as far as it goes.")
    return mended


def _unpack(source: Path, target: Path) -> bool:
    """Decompress a zstd file as far as it goes, and say whether that is to its end."""
    with zstd.open(source) as packed, target.open("wb") as file, suppress(EOFError, zstd.ZstdError):
        while block := packed.read1(_BLOCK):
            if file.write(block) + file.tell() > MOST_UNPACKED:
                raise LogError(f"it unpacks to more than the limit of {MOST_UNPACKED / 1e9:g} GB.")
        return True
    return False


def _written_size(file: BinaryIO) -> int:
    """A file's size without the zeros that a power failure leaves at its end."""
    end = file.seek(0, io.SEEK_END)
    while end:
        start = file.seek(max(0, end - _BLOCK))
        if length := len(file.read(end - start).rstrip(b"\0")):
            return start + length
        end = start
    return 0


def _repair_mcap(source: Path, target: Path) -> None:
    """Its whole records, and a footer that says that there is no index."""
    with source.open("rb") as file, target.open("wb") as copy:
        end = _written_size(file)
        file.seek(copy.write(BAG_MARKS["mcap"]))
        while file.tell() + _MCAP_RECORD.size + _MCAP_CHUNK.size <= end:
            kind, length = _MCAP_RECORD.unpack(start := file.read(_MCAP_RECORD.size))
            if file.tell() + length > end:
                if kind != _CHUNK or _MCAP_CHUNK.unpack(file.read(_MCAP_CHUNK.size))[0]:
                    break
                file.seek(8, io.SEEK_CUR)  # an uncompressed chunk holds plain records
            elif kind in (_HEADER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK):
                copy.write(start + file.read(length))
            elif 0 < kind < _DATA_END:
                file.seek(length, io.SEEK_CUR)
            else:
                break
        copy.write(_MCAP_RECORD.pack(_FOOTER, 20) + bytes(20) + BAG_MARKS["mcap"])


def _repair_sqlite(source: Path, target: Path) -> None:
    """Its JointState messages, with those in its journal, up to the first page that is lost."""
    damaged = shutil.copyfile(source, target.with_name("damaged"))
    if head_of(Path(f"{source}-wal")):
        shutil.copyfile(f"{source}-wal", f"{damaged}-wal")
    else:
        with damaged.open("r+b") as file:  # SQLite would read the rest of a cut page as zeros
            page = int.from_bytes(file.read(18)[16:], "big")
            page = 65536 if page == 1 else page
            file.truncate(_written_size(file) // page * page)
    with closing(sqlite3.connect(damaged)) as old, closing(sqlite3.connect(target)) as new, new:
        old.execute("PRAGMA writable_schema = ON")  # open it though it is shorter than it says
        new.execute("CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format)")
        new.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        states = f"FROM topics WHERE type = '{JOINT_STATE}'"
        topics = old.execute(f"SELECT id, name, type, serialization_format {states}")
        new.executemany("INSERT INTO topics VALUES (?, ?, ?, ?)", topics)
        columns = "id, topic_id, timestamp, data"
        with suppress(sqlite3.DatabaseError):
            wanted = f"WHERE topic_id IN (SELECT id {states}) ORDER BY id"
            for row in old.execute(f"SELECT {columns} FROM messages NOT INDEXED {wanted}"):
                new.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", row)


def _repair_ros1(source: Path, target: Path) -> None:
    """Its JointState messages, written anew."""
    types, added, connections = typesys.get_typestore(typesys.Stores.ROS1_NOETIC), {}, {}
    with source.open("rb") as file, rosbag1.Writer(target) as writer:
        end = _written_size(file)
        file.seek(0)
        file.readline()
        for header, data in _ros1_records(file, end):
            if header.get_uint8("op") == RecordType.CONNECTION:
                details = Header.read(io.BytesIO(struct.pack("<I", len(data)) + data))
                key = header.get_string("topic"), details.get("callerid", b"").decode()
                if details.get_string("type") == "sensor_msgs/JointState":
                    if key not in added:
                        added[key] = writer.add_connection(
                            key[0], JOINT_STATE, typestore=types, callerid=key[1]
                        )
                    connections[header["conn"]] = added[key]
            elif header.get_uint8("op") == RecordType.MSGDATA and header["conn"] in connections:
                writer.write(connections[header["conn"]], header.get_time("time"), data)


def _ros1_records(file: BinaryIO, end: int) -> Iterator[tuple[Header, bytes]]:
    with suppress(rosbag1.ReaderError):
        while file.tell() < end:
            header, length = Header.read(file), read_uint32(file)
            is_chunk = header.get_uint8("op") == RecordType.CHUNK
            if is_chunk and header["compression"] == b"none":
                continue  # it holds plain records, and the last chunk's length is not yet known
            if file.tell() + length > end or (is_chunk and not length):
                return
            if is_chunk:
                records = decompressors[header.get_string("compression")](file.read(length))
                yield from _ros1_records(io.BytesIO(records), len(records))
            else:
                yield header, file.read(length)


# For each kind of file: our repair, and the tool to try if that fails.
_REPAIRS = {
    "mcap": (_repair_mcap, "mcap recover"),
    "db3": (_repair_sqlite, "sqlite3 FILE .recover"),
    "ros1": (_repair_ros1, "rosbag reindex"),
}
