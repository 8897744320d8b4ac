"""The system's C compiler."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lagrange_control.errors import UnavailableError
from lagrange_control.progress import progress

FALLBACK_HINT = "Or use the backend 'pinocchio', which needs no compiler."
# Never -ffast-math: it would drop the checks for NaN and the rounding in lanes.h. The last flag
# stops the compiler from pairing up unrelated scalars, which costs more than it saves.
_FLAGS = ("-std=gnu11", "-fPIC", "-ffp-contract=fast", "-fno-tree-vectorize")
_KEEP_ORDER = ("-fno-tree-ter", "-fno-schedule-insns2")  # GCC's own would undo `schedule`'s
_LINKING = ("-shared", *(("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ()))


@dataclass(frozen=True)
class Compiler:
    """A command, and its predefined macros. They tell its version and this processor's features."""

    command: tuple[str, ...]
    macros: str

    def build(self, sources: Sequence[str], library: Path, flags: Sequence[str] = ()) -> None:
        """Compile C texts side by side into a shared library, leaving object files in its folder.

        They may include the headers beside this file.
        """
        command = [*self.command, f"-I{Path(__file__).parent}", "-fvisibility=default", *flags]
        objects = [str(library.with_suffix(f".{k}.o")) for k in range(len(sources))]
        pool = ThreadPoolExecutor(cores())
        try:
            jobs = [
                pool.submit(_run, [*command, "-c", "-o", target, "-x", "c", "-"], source)
                for source, target in zip(sources, objects, strict=True)
            ]
            for job in progress(as_completed(jobs), "Compiling", len(jobs)):
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)  # after Ctrl-C or a failure, start no more
        # Linked with unsafe math, a library makes the whole process flush tiny numbers to zero.
        linking = [*self.command, *_LINKING, "-fno-unsafe-math-optimizations"]
        _run([*linking, "-o", str(library), *objects, "-lm"], "")


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def system_compiler() -> Compiler:
    """$CC, or else cc. It optimises for this processor, unless $CC has -O, -march or -mcpu."""
    return _probe(os.environ.get("CC", "").strip() or "cc")


@cache
def _probe(setting: str) -> Compiler:
    try:
        words = shlex.split(setting)
    except ValueError as error:
        raise UnavailableError(f"Mend CC, which is {setting!r}: {error}. {FALLBACK_HINT}") from None
    words += [] if any(word.startswith("-O") for word in words) else ["-O2"]
    chosen = any(word.startswith(("-march", "-mcpu")) for word in words)
    try:
        return _describe((*words, *_FLAGS, *(() if chosen else ("-march=native",))))
    except UnavailableError:  # some processors have no -march=native
        return _describe((*words, *_FLAGS))


def _describe(command: tuple[str, ...]) -> Compiler:
    macros = _run([*command, "-dM", "-E", "-x", "c", "-"], "")
    if "__FAST_MATH__" in macros or "__FINITE_MATH_ONLY__ 1" in macros:
        raise UnavailableError(
            f"Take fast math out of CC: it gives wrong numbers here. {FALLBACK_HINT}"
        )
    if "__clang__" not in macros:
        command += _KEEP_ORDER
    return Compiler(command, "\n".join(sorted(macros.splitlines())))


def _run(command: list[str], text: str) -> str:
    try:
        done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise UnavailableError(
            f"The backend 'compiled' needs a C compiler, and {command[0]!r} cannot be run: "
            f"{error.strerror}. Install gcc or clang, or set CC. {FALLBACK_HINT}"
        ) from None
    if done.returncode:
        raise UnavailableError(
            f"The C compiler {command[0]!r} failed with status {done.returncode}. {FALLBACK_HINT}\n"
            f"{done.stderr[:1000]}".strip()
        )
    return done.stdout
