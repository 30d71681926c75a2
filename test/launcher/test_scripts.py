"""The scripts that a new user runs first."""
import os
import shutil
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"


def test_the_tests_stop_with_the_cause_if_their_packages_cannot_be_installed(bench):
    stand_ins = {"dpkg-query": "exit 1", "apt-get": "echo 'E: no route to the mirror' >&2; exit 100",
                 "sudo": 'exec "$@"', "cmake": f"touch '{bench.folder}/built'; exit 1"}
    for name, body in stand_ins.items():
        (bench.folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (bench.folder / name).chmod(0o755)
    done = bench.run(SCRIPTS / "test", env={"PATH": f"{bench.folder}:{bench.env['PATH']}", "FLOTILLA_INSTALL": "1"})
    assert done.returncode == 2 and not (bench.folder / "built").exists()
    assert "cannot install" in done.stderr and "piglit" in done.stderr and "no route to the mirror" in done.stderr


@pytest.mark.parametrize("with_apt, cause", [(False, "no apt-get"), (True, "needs root")])
def test_the_demo_says_in_one_line_what_to_do_with_no_apt_or_no_root(bench, with_apt, cause):
    tools = bench.folder / "tools"
    tools.mkdir()
    for name in "dirname", "realpath", "sed", "grep", "tr", "cut", "rm", "id":
        (tools / name).symlink_to(shutil.which(name))
    if with_apt:
        (tools / "apt-get").symlink_to(shutil.which("false"))
    shutil.copytree(SCRIPTS, bench.folder / "scripts")
    as_user = [shutil.which("unshare"), "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 and with_apt else []
    if as_user and bench.run(*as_user, "true").returncode != 0:
        pytest.skip("root cannot pass for a user here")
    line = bench.refusal(*as_user, "scripts/demo", env={"PATH": str(tools), "FLOTILLA_INSTALL": "1"}, status=2)
    assert cause in line and "micromamba create -n flotilla -f packaging/environment.yml" in line
