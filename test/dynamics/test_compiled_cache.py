"""Starts in new processes: together, on a damaged cache, and without a compiler."""

import os
import shutil
import subprocess
import sys
import time

import pytest

import lagrange_control as lc
from lagrange_control.dynamics.compiled import compiler as compiling
from lagrange_control.dynamics.compiled.cache import cache_folder, cached, digest

START = """
import lagrange_control as lc
print(lc.Model(lc.load_robot("pendulum"), backend="compiled").gravity([1.0])[0])
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_concurrent_starts_build_once_and_damaged_entries_are_built_again(tmp_path):
    compiler, log = tmp_path / "counting-cc", tmp_path / "log"
    compiler.write_text(f'#!/bin/sh\necho "$*" >> "{log}"\nexec cc "$@"\n')
    compiler.chmod(0o700)
    environment = os.environ | {
        "CC": f"{compiler} -O0",
        "LAGRANGE_CACHE_DIR": str(tmp_path / "a b"),
    }
    expected = lc.Model(lc.load_robot("pendulum")).gravity([1.0])[0]

    def builds_in(count):
        log.write_text("")
        command = [sys.executable, "-W", "error::UserWarning", "-c", START]
        starts = [
            subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(count)
        ]
        for start in starts:
            assert float(start.communicate(timeout=120)[0]) == pytest.approx(expected, rel=1e-14)
        return log.read_text().count("-shared")

    assert builds_in(3) == 2  # the extension, and the routines
    assert builds_in(1) == 0
    cut, flipped = (tmp_path / "a b").glob("*.so")
    cut.write_bytes(cut.read_bytes()[:5000])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\xff")
    assert builds_in(2) == 2
    assert builds_in(1) == 0


def store(recipe, content):
    return cached(recipe, lambda path: path.write_bytes(content), lambda path: path.read_bytes())


def test_an_interrupted_build_leaves_no_entry_and_no_lock_held(tmp_path, monkeypatch):
    def interrupted(path):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setenv("LAGRANGE_CACHE_DIR", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        cached("recipe", interrupted, str)
    (tmp_path / f"{digest(b'recipe')}.building-killed").mkdir()
    assert store("recipe", b"whole") == store("recipe", b"not built") == b"whole"
    assert store("another recipe", b"other") == b"other"
    assert {path.suffix for path in tmp_path.iterdir()} == {".so", ".lock"}


def test_a_cache_that_others_can_write_to_or_that_cannot_be_made_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("LAGRANGE_CACHE_DIR", str(tmp_path))
    store("recipe", b"planted")
    tmp_path.chmod(0o777)
    with pytest.warns(lc.LagrangeWarning, match="other users can write"):
        assert store("recipe", b"fresh") == b"fresh"
    (tmp_path / "file").touch()
    monkeypatch.setenv("LAGRANGE_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.warns(lc.LagrangeWarning, match="LAGRANGE_CACHE_DIR"):
        assert store("recipe", b"fresh") == b"fresh"


def test_the_cache_is_the_users_own(tmp_path, monkeypatch):
    monkeypatch.delenv("LAGRANGE_CACHE_DIR", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder() == tmp_path / ".cache" / "lagrange_control"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    assert cache_folder() == tmp_path / "elsewhere" / "lagrange_control"


@pytest.mark.parametrize("command", ["no-such-compiler", "false", "cc -ffast-math", "'cc"])
def test_without_a_sound_compiler_the_message_names_the_other_backend(
    command, tmp_path, monkeypatch
):
    monkeypatch.setenv("LAGRANGE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("CC", command)
    with pytest.raises(lc.UnavailableError, match="backend 'pinocchio'"):
        lc.Model(lc.load_robot("pendulum"), backend="compiled")


@pytest.mark.skipif(not shutil.which("gcc"), reason="there is no GCC")
@pytest.mark.parametrize("flag", ["-funsafe-math-optimizations", "-fsingle-precision-constant"])
def test_flags_that_spoil_the_numbers_are_refused_though_no_macro_tells(flag, monkeypatch):
    monkeypatch.setenv("CC", f"gcc {flag} -fvisibility=hidden")
    with pytest.raises(lc.UnavailableError, match=r"wrong numbers.*backend 'pinocchio'"):
        lc.Model(lc.load_robot("pendulum"), backend="compiled")
    assert sys.float_info.min / 2 > 0  # loading it has not changed this process's arithmetic


def test_a_build_shows_its_progress_and_starts_nothing_after_ctrl_c(tmp_path, monkeypatch):
    bars, started = [], []

    def interrupted(jobs, label, total):
        bars.append((label, total))
        yield next(jobs)
        raise KeyboardInterrupt

    monkeypatch.setattr(compiling, "progress", interrupted)
    monkeypatch.setattr(compiling, "cores", lambda: 1)
    monkeypatch.setattr(compiling, "_run", lambda *job: (started.append(job), time.sleep(0.1)))
    with pytest.raises(KeyboardInterrupt):
        compiling.Compiler(("cc",), "").build([""] * 100, tmp_path / "library.so")
    assert bars == [("Compiling", 100)]
    assert 0 < len(started) < 50
