"""Compiled libraries and traced programs, kept for each user.

An entry is named KEY-DIGEST.so, after what it was built from and after its own content. It appears
in one rename, and is loaded only if its content matches that digest.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from platformdirs import user_cache_dir

from lagrange_control.errors import UnavailableError, warn

Loaded = TypeVar("Loaded")
_MOST_ENTRIES = 500  # of each kind


def cache_folder() -> Path:
    """$LAGRANGE_CACHE_DIR, or else lagrange_control in the user's cache."""
    folder = os.environ.get("LAGRANGE_CACHE_DIR") or user_cache_dir("lagrange_control")
    return Path(folder).expanduser().absolute()


def digest(content: bytes) -> str:
    """A 128-bit hash of the content."""
    return hashlib.sha256(content).hexdigest()[:32]


def cached(
    recipe: str, build: Callable[[Path], None], load: Callable[[Path], Loaded], suffix: str = ".so"
) -> Loaded:
    """Load the library that `recipe` describes, after building it if there is no intact one."""
    key = digest(recipe.encode())
    try:
        folder = _private_folder(cache_folder())
        return load(_find(folder, key) or _add(folder, key, build, suffix))
    except (OSError, ImportError, RuntimeError) as error:
        warn(
            f"The cache of compiled models cannot be used, so each start compiles again: {error}. "
            "Set LAGRANGE_CACHE_DIR to a folder of your own."
        )
    try:
        with tempfile.TemporaryDirectory(prefix="lagrange-") as scratch:
            return load(_add(Path(scratch), key, build, suffix))
    except (OSError, ImportError) as error:
        raise UnavailableError(
            f"The compiled model cannot be loaded: {error}. Use the backend 'pinocchio'."
        ) from None


def _private_folder(folder: Path) -> Path:
    """Make the folder, and raise if others can write to it: its files get executed."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    shared = status.st_mode & 0o002 or (status.st_mode & 0o020 and status.st_gid != os.getegid())
    if shared or status.st_uid not in (0, os.geteuid()):
        raise PermissionError(f"other users can write to {folder}")
    return folder


def _find(folder: Path, key: str) -> Path | None:
    for entry in folder.glob(f"{key}-*"):
        if entry.is_file() and entry.stem == f"{key}-{digest(entry.read_bytes())}":
            return entry
    return None


def _add(folder: Path, key: str, build: Callable[[Path], None], suffix: str) -> Path:
    with FileLock(folder / f"{key}.lock"):  # the system releases it if its holder is killed
        if entry := _find(folder, key):  # another process built it while we waited
            return entry
        for stale_build in folder.glob(f"{key}.building-*"):
            shutil.rmtree(stale_build, ignore_errors=True)
        _drop_oldest(folder, suffix)
        with tempfile.TemporaryDirectory(dir=folder, prefix=f"{key}.building-") as scratch:
            library = Path(scratch) / "library.so"
            build(library)
            return library.replace(folder / f"{key}-{digest(library.read_bytes())}{suffix}")


def _drop_oldest(folder: Path, suffix: str) -> None:
    with suppress(FileNotFoundError):  # another process is at it too
        for entry in sorted(folder.glob(f"*-*{suffix}"), key=os.path.getmtime)[:-_MOST_ENTRIES]:
            entry.unlink()
            entry.with_name(entry.name.partition("-")[0] + ".lock").unlink()
