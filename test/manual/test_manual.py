"""The manual's commands work, and its links lead somewhere."""
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- run by (\S+) -->\n)?```sh\n(.*?)```", re.DOTALL)


def commands(block):
    return [line for line in block.splitlines() if not line.startswith("#") and "# on a cluster" not in line]


def script_of(page):
    return [line for runner, block in BLOCK.findall(page.read_text()) if not runner for line in commands(block)]


@pytest.mark.parametrize("page", filter(script_of, PAGES), ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(bench, page):
    solver = bench.folder / "solver"
    solver.write_text(f'#!/bin/sh\nexec "{bench.build}/examples/lattice_boltzmann" "${{1:-64}}" 20 none\n')
    solver.chmod(0o755)
    (bench.folder / "solver.cl").write_text("kernel void scale(global float* x) { x[get_global_id(0)] *= N; }")
    bench.output("bash", "-ec", "\n".join([*script_of(page), "wait"]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_build_are_run_where_the_page_says(page):
    for runner, block in BLOCK.findall(page.read_text()):
        text = (ROOT / runner).read_text() if runner else ""
        if runner and "run_manual" not in text:
            assert all(line.split()[0] in text for line in commands(block)), runner


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("[ep]*/README.md")],
                         ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
