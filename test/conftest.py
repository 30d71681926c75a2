"""What the tests of the `flotilla` command share. CTest names the build tree and its MPI's launcher."""
import contextlib
import os
import select
import shutil
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest

# Only a hang takes this long.
PATIENCE = float(os.environ.get("FLOTILLA_TEST_PATIENCE", 60))

needs_clinfo = pytest.mark.skipif(not shutil.which("clinfo"), reason="needs clinfo")


def kind_of(launcher):
    version = subprocess.run([launcher, "--version"], capture_output=True, text=True).stdout
    return "mpich" if "Open" not in version else "ompi4" if ") 4." in version else "ompi5"


class Bench:
    """Runs commands in a folder of their own, and knows the processes that came of them by an inherited mark."""

    build = Path(os.environ.get("FLOTILLA_BUILD", "build")).resolve()
    flotilla = build / "bin/flotilla"
    analyser = build / "lib/flotilla/flotilla-analyser"
    launcher = os.environ.get("FLOTILLA_TEST_MPIRUN", "mpirun")
    mpi = kind_of(launcher)
    mpirun = [launcher] + ([] if mpi == "mpich" else ["--allow-run-as-root", "--oversubscribe"])
    heat = build / "examples/heat"
    castaway = build / "test/survival/castaway"
    helpers = f"{build}/test/launcher:{build}/test/faults:{build}/test/opencl"

    def __init__(self, folder):
        self.folder = folder
        self.tmp = folder / "tmp"
        self.tmp.mkdir()
        self.mark = uuid.uuid4().hex
        self.env = dict(os.environ, TEST_MARK=self.mark, TMPDIR=str(self.tmp), SHELL="/bin/sh",
                        PATH=f"{self.flotilla.parent}:{self.helpers}:{os.environ['PATH']}")
        self.env["FLOTILLA_LOG"] = os.environ.get("FLOTILLA_TEST_LOG", "notice")
        self.segments = set()
        self.started = []

    def start(self, *command, env=None, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        self.started.append(subprocess.Popen([str(word) for word in command], env={**self.env, **(env or {})},
                                             cwd=self.folder, text=True, start_new_session=True, **options))
        return self.started[-1]

    @staticmethod
    def finish(process, stdin=""):
        try:
            out, err = process.communicate(stdin, timeout=PATIENCE)
        except subprocess.TimeoutExpired as hang:
            process.kill()
            pytest.fail(f"{process.args} hangs, after:\n" + ((hang.stdout or b"") + (hang.stderr or b"")).decode())
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def run(self, *command, stdin="", **options):
        return self.finish(self.start(*command, **options), stdin)

    def output(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def refusal(self, *command, status=125, **options):
        done = self.run(*command, **options)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1), done.stderr
        return done.stderr

    def read_until(self, stream, wanted):
        """Reads past no more than it must, so that finish() gets the rest."""
        seen = b""
        while wanted.encode() not in seen or not seen.endswith(b"\n"):
            byte = select.select([stream], [], [], PATIENCE)[0] and os.read(stream.fileno(), 1)
            if not byte:
                (process,) = (each for each in self.started if stream in (each.stdout, each.stderr))
                process.kill()
                pytest.fail(f"no {wanted!r} in {seen!r}; then came {self.finish(process, None)}")
            seen += byte
        return seen.decode()

    @staticmethod
    def until(condition, seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while not (result := condition()) and time.monotonic() < deadline:
            time.sleep(0.03)
        return result

    def serve(self, *options):
        """For a fixture: yields the socket of a pool."""
        socket = self.folder / "pool"
        server = self.start("flotilla", "serve", "--socket", socket, *options)
        self.read_until(server.stdout, "ready")
        yield socket
        self.output("flotilla", "stop", "--socket", socket)
        assert self.finish(server).returncode == 0
        assert not socket.exists()

    def processes(self):
        """The living ones: {pid: (name, variables)}."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                variables = (entry / "environ").read_text(errors="replace").split("\0")
                if f"TEST_MARK={self.mark}" in variables:
                    found[int(entry.name)] = (entry / "comm").read_text().strip(), variables
        return found

    def ranks(self):
        """{rank: pid}. It also notes their files in /dev/shm, which must be gone in the end."""
        found = {}
        for pid, (name, variables) in self.processes().items():
            if name == "flotilla-rank":
                numbers = [each for each in variables if each.startswith(("PMIX_RANK=", "PMI_RANK="))]
                found.update({int(each.split("=")[1]): pid for each in numbers})
                with contextlib.suppress(OSError):
                    words = Path(f"/proc/{pid}/maps").read_text().split()
                    self.segments.update(word for word in words if word.startswith("/dev/shm/"))
        return found

    @staticmethod
    def signal_each(pids, number):
        """A helper such as the analyser may have ended since it was listed."""
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def warn_every_process(self):
        """As a batch system does. What it has ended is gone when this returns."""
        self.signal_each(self.processes(), signal.SIGTERM)
        time.sleep(0.5)

    def leftovers(self):
        names = [name for name, _ in self.processes().values()]
        return names + list(self.tmp.iterdir()) + [path for path in self.segments if os.path.exists(path)]

    def check_clean(self):
        # One look may miss a process in the midst of a fork or an exec.
        is_clean = self.until(lambda: not self.leftovers() and not self.leftovers(), 3)
        left = [] if is_clean else self.leftovers()
        self.signal_each(self.processes(), signal.SIGKILL)
        assert left == []


needs_analyser = pytest.mark.skipif(not Bench.analyser.exists(), reason="needs the analyser")


@pytest.fixture
def bench(tmp_path):
    """Every test that uses it also checks that no process or file is left after 3 s."""
    made = Bench(tmp_path)
    yield made
    made.check_clean()


@pytest.fixture(scope="module")
def module_bench(tmp_path_factory):
    made = Bench(tmp_path_factory.mktemp("m"))
    yield made
    made.check_clean()


@pytest.fixture(scope="module")
def pool(module_bench):
    """The socket of a pool with two devices of 64 MiB."""
    yield from module_bench.serve("-n", 2, "--device-memory", "64M")
