"""Where our own data lives, and how users' files are read and written."""

import hashlib
import itertools
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lagrange_control.errors import InputError, LagrangeWarning, UnavailableError

PathLike = str | os.PathLike[str]

# In each folder, the checksums of what commands wrote there. A CSV file or a picture has no room
# for a mark, and a mark would not show that a file was edited since.
LEDGER = ".lagrange-written"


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


def write_all(files: Mapping[Path, str]) -> None:
    """Write all of these files, or none."""
    with ExitStack() as stack:
        for target, content in files.items():
            stack.enter_context(replacing(target)).write_bytes(content.encode())


def refuse_overwriting(output: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Raise if `output` is one of the files that were read."""
    target = Path(output).expanduser()
    for source in (Path(path).expanduser() for path in inputs if path is not None):
        if target.exists() and source.exists() and target.samefile(source):
            raise InputError(f"{output} is an input, and is not overwritten. Choose another name.")


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike | None] = ()) -> None:
    """Raise if a command may not write these files. Call it before the work, and `writing` after.

    It may replace only what a command wrote, and nobody has changed since.
    """
    inputs = list(inputs)
    for output in outputs:
        refuse_overwriting(output, inputs)
        if is_users_own(output):
            raise InputError(
                f"{output} is not overwritten, since it is not as a command of this version left "
                "it. Move or delete it, or choose another --output."
            )
        check_writable(output)


def check_writable(output: PathLike) -> None:
    """Raise if no file can be made at this path."""
    target = Path(output).expanduser().resolve()
    if target.is_dir():
        raise InputError(f"Cannot write {output}: it is a folder.")
    try:
        if target.is_file() or not target.exists():  # and no device, such as /dev/null
            tempfile.TemporaryFile(dir=next(x for x in target.parents if x.exists())).close()
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from None


@contextmanager
def writing(outputs: Sequence[PathLike], *, precious: bool = False) -> Iterator[None]:
    """Goes round a command's writing of `outputs`, so that the next run knows them as its own.

    What is `precious` took a real arm to make, and is kept under a numbered name by the next run.
    So is a file that the user has put there since `check_outputs`.
    """
    targets = [Path(output).expanduser().resolve() for output in outputs]
    for target in targets:
        if _has_content(target) and _noted_as(target) != "replaceable":
            set_aside(target)
    try:
        yield
    finally:
        for target in filter(_has_content, targets):
            if precious or not _noted_as(target):
                with suppress(OSError), target.with_name(LEDGER).open("a") as ledger:
                    ledger.write(
                        f"{_checksum(target)} {'precious' if precious else 'replaceable'}\n"
                    )


def is_users_own(path: PathLike) -> bool:
    """Whether a file is there that no command wrote, or that was edited since."""
    target = Path(path).expanduser().resolve()
    return _has_content(target) and not _noted_as(target)


def set_aside(path: Path) -> Path:
    """Give a file the first free numbered name, as run.1.csv for run.csv, and say so."""
    names = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    try:
        path.rename(kept)
    except OSError as error:
        raise InputError(f"Cannot keep {path} as {kept.name}: {error.strerror}.") from None
    warnings.warn(f"The earlier {path.name} is kept as {kept.name}.", LagrangeWarning, stacklevel=2)
    return kept


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _noted_as(path: Path) -> str | None:
    """The ledger's last word on this content."""
    with suppress(OSError):
        lines = path.with_name(LEDGER).read_text(errors="replace").splitlines()
        return dict(line.partition(" ")[::2] for line in lines).get(_checksum(path))
    return None


def _checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()[:32]
