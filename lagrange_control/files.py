"""Where our own data lives, and how users' files are read and written."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lagrange_control.errors import InputError, UnavailableError

PathLike = str | os.PathLike[str]


def share_directory() -> Path:
    """The folder that holds urdf/, config/ and launch/, under pip, colcon or a checkout."""
    for parent in Path(__file__).resolve().parents:
        for candidate in (parent / "share" / "lagrange_control", parent):
            if (candidate / "package.xml").is_file() and (candidate / "urdf").is_dir():
                return candidate
    raise UnavailableError("The package's data files are missing. Install lagrange_control again.")


def read_bytes(path: PathLike, *, most: int) -> bytes:
    """The content of a file of at most `most` bytes."""
    try:
        with Path(path).expanduser().open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > most
            content = b"" if too_large else file.read(most + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if too_large or len(content) > most:
        raise InputError(f"{path} is larger than the limit of {most / 1e6:g} MB.")
    return content


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path that becomes `path` on success, so that a failure loses nothing."""
    target = Path(path).expanduser().resolve()
    try:
        if target.exists() and not target.is_file():  # /dev/null must not be replaced
            yield target
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".lagrange-") as folder:
            scratch = Path(folder) / target.name
            yield scratch
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def refuse_overwriting(output: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Raise if `output` is one of the files that were read."""
    target = Path(output).expanduser()
    for source in (Path(path).expanduser() for path in inputs if path is not None):
        if target.exists() and source.exists() and target.samefile(source):
            raise InputError(f"{output} is an input, and is not overwritten. Choose another name.")
