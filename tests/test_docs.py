"""The tutorials' commands run as they are written, and the manual's links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

from panoexport.runtime.evaluation import checks

RESULTS = {"floor-plan": "plans/bedroom.svg", "jetson": "room.fp16.engine", "nav2": "out/raw.scan.json"}
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/tutorials/*.md")), ids=lambda page: page.stem)
def test_a_tutorials_commands_run(page, samples):
    """Blocks marked `console` need a robot or a second machine."""
    shutil.copy(checks.ROOMS[0], "room.jpg")
    shutil.copy(samples / "fisheye/theta_s.jpg", "raw.jpg")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-euc", script], env=os.environ | {"PATH": path}, check=True)
    assert Path(RESULTS[page.stem]).stat().st_size


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)', page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken
