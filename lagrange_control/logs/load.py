"""load_log: a Log from a CSV file or a bag."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

from lagrange_control.errors import InputError, LagrangeWarning, LogError
from lagrange_control.files import PathLike
from lagrange_control.logs.csv_reader import read_csv
from lagrange_control.logs.events import CURRENTS, load_conditions, load_events
from lagrange_control.logs.kinds import WRONG_KIND, is_bag, is_binary
from lagrange_control.logs.log import Log


def load_log(path: PathLike, *, topic: str | None = None) -> Log:
    """Read a log or a trajectory: a CSV file, a rosbag2 folder or one of its files, or a ROS 1 bag.

    A CSV file may also be from PlotJuggler, `ros2 topic echo --csv` or `rostopic echo -p`.
    `topic` chooses among the JointState topics of a bag or of PlotJuggler's export.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load_log takes a path, not {path!r}.")
    source = Path(os.path.expanduser(path))  # noqa: PTH111, as Path's own raises for ~nobody
    try:
        source = source / "run.csv" if (source / "run.csv").is_file() else source  # our own output
        if is_bag(source):
            from lagrange_control.logs.bags import read_bag

            return read_bag(source, topic=topic)
        log, events = _load_csv(source, topic), load_events(source)
        if any(event.text == CURRENTS for event in events):
            warnings.warn(f"{path}: {CURRENTS}", LagrangeWarning, stacklevel=2)
        return replace(log, events=events, conditions=load_conditions(source))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _load_csv(path: Path, topic: str | None) -> Log:
    # A stray byte in a title or a note does no harm. One in a joint's name is refused later.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        try:
            return read_csv(file, str(path), topic)
        except LogError as error:
            raise LogError(f"{path}: {WRONG_KIND if is_binary(path) else error}") from None
