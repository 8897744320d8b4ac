"""Every example in the manual is run: each page's blocks in order, in an empty folder."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import lagrange_control as lc
from lagrange_control.cli.main import COMMANDS, main
from lagrange_control.files import share_directory

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def blocks_of(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def run_shell(shell):
    """Plain `lagrange` commands run in this process, which saves a start-up for each."""
    commands = [shlex.split(line, comments=True) for line in shell.replace("\\\n", "").splitlines()]
    if all(words[:1] == ["lagrange"] for words in commands) and not re.search(r"[|&;<>$*]", shell):
        for words in commands:
            assert main(words[1:]) == 0, words
    else:
        function = f'lagrange() {{ "{sys.executable}" -m lagrange_control "$@"; }}'
        subprocess.run(["bash", "-ec", f"{function}\n{shell}"], check=True)


@pytest.mark.filterwarnings("default::lagrange_control.LagrangeWarning")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(x[0] in ("python", "sh") for x in blocks_of(page))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "page", module := type(sys)("page"))
    for language, title, body in blocks_of(page):
        if title:
            Path(title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(compile(body, page.name, "exec"), vars(module))
        elif language == "sh":
            run_shell(body)
    for path in tmp_path.glob("*.py"):  # another page may have a module of the same name
        sys.modules.pop(path.stem, None)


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


def test_the_references_are_current():
    pages = runpy.run_path(ROOT / "docs" / "generate.py")["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run `make docs`."
    api = pages[ROOT / "docs" / "api.md"]
    assert [name for name in lc.__all__ if f"`{name}`" not in api] == []


def test_the_readme_names_every_command_and_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [name for name in COMMANDS if f"`{name}`" not in readme] == []
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in readme] == []


def test_the_versions_agree():
    assert f"<version>{lc.__version__}<" in (share_directory() / "package.xml").read_text()
    assert f'version="{lc.__version__}"' in (ROOT / "setup.py").read_text()
    assert f"\n{lc.__version__}" in (ROOT / "CHANGELOG.rst").read_text(encoding="utf-8")
