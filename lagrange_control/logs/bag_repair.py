"""Sound copies of bags that a crash cut short, for the library's readers, which need an index.

The user's file is never changed.
"""

import io
import shutil
import sqlite3
import struct
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from rosbags import rosbag1, typesys
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_uint32

from lagrange_control.errors import LogError
from lagrange_control.logs.kinds import BAG_MARKS, head_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["JOINT_STATE", "REPAIRS", "unpack", "zstd"]

JOINT_STATE = "sensor_msgs/msg/JointState"
MOST_UNPACKED = 50_000_000_000  # bytes
_BLOCK = 1 << 16
_MCAP_RECORD = struct.Struct("<BQ")  # its kind and length
_MCAP_CHUNK = struct.Struct("<28xI")  # up to the length of its compression's name
_HEADER, _FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 1, 2, 3, 4, 5, 6, 15


def unpack(source: Path, target: Path) -> bool:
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
REPAIRS = {
    "mcap": (_repair_mcap, "mcap recover"),
    "db3": (_repair_sqlite, "sqlite3 FILE .recover"),
    "ros1": (_repair_ros1, "rosbag reindex"),
}
