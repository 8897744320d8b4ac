"""The logs that `identify` is given, as recordings."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.errors import LagrangeWarning
from lagrange_control.files import PathLike
from lagrange_control.identification.recording import Recording, recording_of
from lagrange_control.logs.load import load_log
from lagrange_control.logs.log import Log

Logs = Log | PathLike | Sequence[Log | PathLike]


def files_of(source: PathLike) -> list[Path]:
    """A file, or the files of a bag's folder."""
    path = Path(os.path.expanduser(source)).absolute()  # noqa: PTH111, as this one never raises
    path = path.parent if path.name == "metadata.yaml" else path
    endings = (".mcap", ".db3", ".yaml", ".zstd")
    return [file for ending in endings for file in path.glob("*" + ending)] or [path]


def listed(logs: Logs | None) -> list[Log | PathLike]:
    """One log, several or none, as a list."""
    return list(logs) if isinstance(logs, list | tuple) else [] if logs is None else [logs]  # type: ignore[list-item]


def read(
    sources: list[Log | PathLike], kind: str, robot: Robot, scale: Array, topic: str | None
) -> list[Recording]:
    """A recording of each source. One that has no path is named by its `kind` and number."""
    return [
        recording_of(source, robot, scale, f"{kind} {number}")
        if isinstance(source, Log)
        else recording_of(load_log(source, topic=topic), robot, scale, str(source))
        for number, source in enumerate(sources, 1)
    ]


def check_held_out(validation: list[Recording], fitted: list[Recording]) -> None:
    """Warn of a validation run that is fitted too."""
    for recording in validation:
        if any(np.array_equal(recording.effort, other.effort) for other in fitted):
            message = f"{recording.name} is also fitted, so it validates nothing. Use another run."
            warnings.warn(message, LagrangeWarning, stacklevel=3)
