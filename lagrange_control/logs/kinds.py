"""What a file is, by its first bytes."""

from pathlib import Path

HEAD_BYTES = 512
BAG_MARKS = {
    "ros1": b"#ROSBAG V",
    "mcap": b"\x89MCAP0\r\n",
    "db3": b"SQLite format 3\0",
    "zstd": b"\x28\xb5\x2f\xfd",
}
WRONG_KIND = (
    "this is neither a ROS bag nor UTF-8 text. Unpack it if it is an archive, or export it as "
    "CSV UTF-8 with the columns time and <joint>/<channel>."
)


def head_of(path: Path) -> bytes:
    """The start of a file. Nothing is taken from a pipe, which can be read only once."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def bag_kind(head: bytes) -> str | None:
    """One of BAG_MARKS, if the file starts with it."""
    return next((kind for kind, mark in BAG_MARKS.items() if head.startswith(mark)), None)


def is_bag(path: Path) -> bool:
    """Whether a path is meant as a ROS recording, be that sound or not."""
    named = path.suffix.lower() in (".mcap", ".db3") or path.name == "metadata.yaml"
    return path.is_dir() or named or bag_kind(head_of(path)) is not None


def is_binary(path: Path) -> bool:
    """Whether a file starts with control characters, as no UTF-8 text does."""
    return any(byte < 9 or 13 < byte < 32 for byte in head_of(path))
