"""load_log: a Log from a CSV file or a rosbag2 recording."""

import os
from pathlib import Path

from lagrange_control.errors import InputError, LogError
from lagrange_control.files import PathLike
from lagrange_control.logs.csv_reader import read_csv
from lagrange_control.logs.log import Log


def load_log(path: PathLike, *, topic: str | None = None) -> Log:
    """Read a log or a trajectory: a CSV file, a rosbag2 folder, or its .mcap or .db3 file.

    `topic` chooses among a bag's JointState topics, and means nothing to a CSV file.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load_log takes a path, not {path!r}.")
    source = Path(os.path.expanduser(path))  # noqa: PTH111, as Path's own raises for ~nobody
    try:
        if source.is_dir() or source.suffix.lower() in (".mcap", ".db3"):
            from lagrange_control.logs.bags import read_bag

            return read_bag(source, topic=topic)
        return _load_csv(source)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _load_csv(path: Path) -> Log:
    # A stray byte in a title or a note does no harm. One in a joint's name is refused later.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        try:
            return read_csv(file, str(path))
        except LogError as error:
            raise LogError(f"{path}: {error}") from None
