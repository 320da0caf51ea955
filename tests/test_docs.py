"""The manual names only commands, options, pages and headings that exist."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from biasdiff.cli.app import build_app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMAND = typer.main.get_command(build_app())
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_commands_have_only_real_options(page):
    for line in re.findall(r"^(?:\$ )?biasdiff (.*)", page.read_text().replace("\\\n", " "), re.MULTILINE):
        command, words = COMMAND, shlex.split(line.replace("'s ", "s "), comments=True)
        if words[0] not in command.commands:
            continue  # A sentence that starts with the name.
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        known = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= known, line
