"""Runs every gpu2perfetto command, query and Python example in the docs, in order, from a folder that has the fixtures.

A query runs on the trace that was written last. A `text` block after a command has lines that the command prints.
Commands for other machines and for development stand in `console` blocks.
"""

import re
import shlex
import subprocess
import sys

import pytest

from gpu2perfetto.cli.commands import program
from tests.harness import FIXTURES, ROOT, SETTING, run, trace_processor

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def commands(block):
    """The arguments of each command, and the file that its output goes to, if any."""
    lines = block.replace("\\\n", " ").splitlines()
    for words in (shlex.split(part, comments=True) for line in lines for part in line.split("&&")):
        if words and words[0].endswith("gpu2perfetto"):
            yield (words[1:-2], words[-1]) if words[-2:-1] == [">"] else (words[1:], None)


def unwrapped(text):
    return " ".join(text.split())


@pytest.mark.parametrize("page", [p for p in PAGES if {"sh", "python"} & dict(blocks(p)).keys()], ids=lambda p: p.name)
def test_examples(page, session, monkeypatch):
    monkeypatch.setenv(SETTING, trace_processor())
    (session.folder / "fixtures").symlink_to(FIXTURES)
    printed, loaded = "", {}
    for language, block in blocks(page):
        for arguments, output in commands(block) if language == "sh" else ():
            serving = ["--no-browser", "--port", "0", "--timeout", "0"] if arguments[0] == "open" else []
            done = run(*arguments, *serving, cwd=session.folder)
            assert "Open https://" in done.stdout if serving else done.returncode == 0, (arguments, done.stderr)
            printed = unwrapped(done.stdout)
            if output:
                (session.folder / output).write_text(done.stdout, encoding="utf-8")
        if language == "text":
            assert [line for line in block.splitlines() if unwrapped(line) not in printed] == []
        elif language == "python":
            subprocess.run([sys.executable, "-c", block], cwd=session.folder, check=True)
        elif language == "sql":
            latest = max(session.folder.glob("*.pftrace"), key=lambda path: path.stat().st_mtime_ns)
            loaded[latest] = loaded.get(latest) or session.load(latest)
            assert loaded[latest].rows(block), block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_install_line_fetches_a_package_of_our_name(page):
    assert not re.search(r"""pip install (-\S+ )*['"]?gpu2perfetto""", page.read_text(encoding="utf-8"))


def test_every_flag_is_in_the_reference():
    reference = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    flags = {flag for command in program.commands.values() for option in command.params for flag in option.opts}
    assert [flag for flag in flags if flag.startswith("--") and f"`{flag}" not in reference] == []
