"""The scripts that a new user runs first."""
from pathlib import Path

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
