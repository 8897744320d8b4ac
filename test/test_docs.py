"""Every example in the manual is run: each page's blocks in order, in an empty folder."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import lagrange_control as lc
from lagrange_control.cli.main import COMMANDS
from lagrange_control.files import share_directory
from lagrange_control.settings.reference import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
PRELUDE = """\
import pathlib as _pathlib, subprocess as _subprocess
from lagrange_control.cli.main import main as _lagrange"""


def script_of(page):
    """The page as one Python program."""
    lines = [PRELUDE]
    for language, title, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            lines.append(f"_pathlib.Path({title!r}).write_text({body!r}, encoding='utf-8')")
        elif language == "python":
            lines.append(body)
        elif language == "sh":
            lines += statements_of(body)
    return "\n".join(lines)


def has_examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return any(language in ("python", "sh") for language, _, _ in blocks)


def statements_of(shell):
    """Plain `lagrange` commands run in the page's process, which saves a start-up for each."""
    commands = [shlex.split(line, comments=True) for line in shell.replace("\\\n", "").splitlines()]
    if all(words[:1] == ["lagrange"] for words in commands) and not re.search(r"[|&;<>$*]", shell):
        return [f"assert _lagrange({words[1:]!r}) == 0" for words in commands]
    shell = f'lagrange() {{ "{sys.executable}" -m lagrange_control "$@"; }}\n{shell}'
    return [f"_subprocess.run(['bash', '-ec', {shell!r}], check=True)"]


@pytest.mark.parametrize("page", [p for p in PAGES if has_examples(p)], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path):
    script = tmp_path / "page_under_test.py"
    script.write_text(script_of(page), encoding="utf-8")
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    environment = {**os.environ, "PYTHONPATH": paths}
    # The workers of `lagrange compare` would run a main script again, and they leave `-c` alone.
    command = [sys.executable, "-c", f"import {script.stem}"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_parameter_reference_is_current():
    page = (ROOT / "docs" / "parameters.md").read_text(encoding="utf-8")
    assert page == reference(), "Run `make docs`."


def test_every_public_name_and_command_is_in_the_manual():
    api = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in lc.__all__ if f"`{name}" not in api] == []
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [name for name in COMMANDS if f"lagrange {name}" not in readme] == []


def test_the_versions_agree():
    assert f"<version>{lc.__version__}<" in (share_directory() / "package.xml").read_text()
    assert f'version="{lc.__version__}"' in (ROOT / "setup.py").read_text()
