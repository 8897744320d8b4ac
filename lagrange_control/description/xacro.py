"""A xacro file to URDF text."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from lagrange_control.description.finding import Finding, flaw
from lagrange_control.errors import SettingError, UnavailableError, unknown

MOST_SECONDS = 20.0
# The worker gets our module path, so that no file in the current folder shadows a library.
_WORKER = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from lagrange_control.description.xacro_worker import main; main()"
)


def expand_xacro(
    path: Path, arguments: Sequence[str]
) -> tuple[bytes, list[Finding], tuple[Path, ...]]:
    """The URDF, the warnings (of unused arguments too), and the files that were read."""
    given = dict(map(_name_and_value, arguments))
    try:
        done = subprocess.run(
            [sys.executable, "-c", _WORKER, *map(str, sys.path)],
            input=json.dumps({"path": str(path), "arguments": given}).encode(),
            capture_output=True,
            timeout=MOST_SECONDS,
        )
        answer = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        problem = f"It did not finish in {MOST_SECONDS:g} s."
        raise flaw("xacro", "xacro", problem, "Look for a macro that calls itself.") from None
    except ValueError:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UnavailableError(f"xacro did not run (status {done.returncode}): {reason}") from None
    asked, warnings = answer["asked"], list(map(_sentence, answer["warnings"]))
    if "error" in answer:
        problem = " ".join([_sentence(answer["error"]), *warnings[-1:]])
        raise flaw(
            "xacro", f"xacro, in {Path(answer['file']).name}", problem, _cure(problem, asked)
        )
    cure = "Correct it, unless the links and masses come out as they should."
    findings = [Finding("warning", "xacro", "xacro", warning, cure) for warning in warnings]
    cure = "It has no effect: correct it or leave it out."
    findings += [
        Finding("warning", "xacro-argument", "xacro", unknown("argument", name, asked), cure)
        for name in given
        if name not in asked
    ]
    return answer["urdf"].encode(errors="replace"), findings, tuple(map(Path, answer["opened"]))


def _sentence(text: str) -> str:
    return " ".join(text.split())[:1000].rstrip(".") + "."


def _cure(problem: str, asked: Sequence[str]) -> str:
    if "recursion" in problem:
        return "Look for a macro that calls itself, or a file that includes itself."
    if "unbound prefix" in problem:
        return 'Add xmlns:xacro="http://www.ros.org/wiki/xacro" to its <robot>.'
    cure = "Correct the file, or give its arguments with `--xacro NAME:=VALUE`."
    return cure + (f" So far it has asked for: {', '.join(asked)}." if asked else "")


def _name_and_value(argument: str) -> tuple[str, str]:
    name, separator, value = argument.partition("=")
    if not separator:
        raise SettingError(f"A xacro argument is written name:=value, not {argument!r}.")
    return name.removesuffix(":").strip(), value
