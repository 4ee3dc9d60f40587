"""The manual's commands work, and its links lead somewhere."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tests.end_to_end.desk import COMMAND_TIMEOUT_S, REPOSITORY, TESTRACK

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def steps(page):
    """Each block of commands, with the output shown for it. There, `...` stands for anything."""
    blocks = BLOCK.findall(page.read_text())
    for (language, commands), (following, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if language == "sh":
            yield commands, shown if following == "text" else ""


def test_the_tutorials_commands_print_what_it_shows(desk):
    desk.detach_phones()
    env = desk.env | {"PATH": f"{Path(TESTRACK).parent}{os.pathsep}{desk.env['PATH']}"}
    statuses = []
    for commands, shown in steps(REPOSITORY / "docs/start/tutorial.md"):
        argv = ["sh", "-ec", commands]
        done = subprocess.run(
            argv, cwd=desk.project, env=env, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_S
        )
        pattern = ".*".join(re.escape(part.strip()) for part in shown.split("..."))
        assert re.search(pattern, done.stdout, re.DOTALL), f"{commands}\n{done.stdout}{done.stderr}"
        statuses.append(done.returncode)
    assert statuses == [0, 0, 0, 1, 0, 1]


@cache
def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_every_link_has_its_target(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
