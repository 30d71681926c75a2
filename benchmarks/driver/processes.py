"""A command that is run with a time limit, and what /proc tells of the processes under it."""
import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

RANK_NAME = "flotilla-rank"


@dataclass(frozen=True)
class Usage:
    name: str
    memory_mib: float
    cpu_seconds: float
    parent: int


def usage_of_all() -> dict[int, Usage]:
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            name, _, rest = (entry / "stat").read_text(errors="replace").partition("(")[2].rpartition(")")
            fields = rest.split()
            found[int(entry.name)] = Usage(name, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20,
                                           (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
                                           int(fields[1]))
    return found


def proportional_memory_mib(pid: int) -> float:
    """With each shared page divided among its processes, so that those of a job can be added up."""
    with contextlib.suppress(OSError):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024
    return 0


class Child:
    """Has a process group of its own, which is ended when its `with` block is."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        self.errors = tempfile.TemporaryFile()
        self.output, theirs = os.pipe()
        self.pending = b""
        try:
            # Standard input stays open and silent, since the peer's client spins on one that is at its end.
            self.process = subprocess.Popen(command, env={**os.environ, **variables}, stdin=subprocess.PIPE,
                                            stdout=theirs, stderr=self.errors, start_new_session=True)
        finally:
            os.close(theirs)

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        for number in signal.SIGTERM, signal.SIGKILL:
            if self.process.poll() is None:
                os.killpg(self.process.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.process.wait(2)
        os.close(self.output)
        self.errors.close()

    def lines(self, patience: float) -> Iterator[str]:
        """Its output until it ends. Raises TimeoutError once it is silent for `patience` seconds."""
        while select.select([self.output], [], [], patience)[0]:
            if not (more := os.read(self.output, 65536)):
                return
            *whole, self.pending = (self.pending + more).split(b"\n")
            yield from (line.decode(errors="replace") for line in whole)
        raise TimeoutError

    def failure(self) -> str | None:
        """Once its output has ended: why it failed, if it did."""
        try:
            status = self.process.wait(10)
        except subprocess.TimeoutExpired:
            return "did not exit"
        return f"status {status}: {self.last_errors()}" if status != 0 else None

    def all_errors(self) -> str:
        file = self.errors.fileno()  # whose position is the command's too
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")

    def last_errors(self) -> str:
        return " ".join(self.all_errors().split())[-400:]

    def answer(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            if self.process.stdin:
                os.write(self.process.stdin.fileno(), b"\n")

    def lose_rank(self, rank: int, patience: float) -> bool:
        """Kills it, and tells whether Flotilla then reports the loss. A short run could otherwise end unaware."""
        for pid, usage in self.sample()[1].items():
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0") if usage.name == RANK_NAME else []
            if b"PMIX_RANK=%d" % rank in variables or b"PMI_RANK=%d" % rank in variables:
                os.kill(pid, signal.SIGKILL)
        deadline = time.monotonic() + patience
        while not (reported := "is lost" in self.all_errors()) and time.monotonic() < deadline:
            time.sleep(0.005)
        return reported

    def sample(self) -> tuple[float, dict[int, Usage]]:
        """The time, and the usage of it and all its descendants."""
        everyone = usage_of_all()
        family = {self.process.pid} & everyone.keys()
        while children := {pid for pid, usage in everyone.items() if usage.parent in family} - family:
            family |= children
        return time.monotonic(), {pid: everyone[pid] for pid in family}
