"""Runs one program in one set-up, and records what it prints and what can be seen of it from outside."""
import contextlib
import json
import re
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from .processes import RANK_NAME, Child, Usage, proportional_memory_mib
from .results import Results
from .setups import Machine, Setup

BABELSTREAM_ROW = re.compile(r"(Triad|Dot),\d+,\d+,\d+,([\d.e+]+),.*")
FIGURE = re.compile(r"(\w+) (\d+(?:\.\d+)?) (\S+)")
KERNELS_TIME = re.compile(r"(?:Kernels ran .* in|(\d+) members:) ([\d.]+) (us|ms|s)\b")  # in a summary
INTERVAL = re.compile(r"the interval is (\d+) ms")
FIRST_INTERVAL_MS = 1000
Figures = dict[str, tuple[float, str]]


@dataclass(frozen=True)
class Run:
    setup: Setup
    program: str
    arguments: tuple[str, ...] = ()
    figure: str = ""  # a name for the program's own figure, where two runs in one set-up would clash
    count_bytes: bool = False  # adds the figure <figure>_moved
    time_whole: bool = False  # the figure is the time from start to exit
    warm_up: bool = False  # the first time, it is run once before, to fill the caches of kernels
    long: bool = False  # it may be silent for ten times as long as others
    under_stopwatch: bool = False
    counted_by: str = ""  # the set-up whose earlier run tells the stopwatch how many launches there will be
    loses_rank: bool = False  # when half of those have been enqueued


def sampled_figures(samples: dict[str, tuple[float, dict[int, Usage]]], program: str) -> Figures:
    """The largest memory at each moment that the program marked, and the largest use of a core while it was idle."""
    figures = {}
    for role, name in ("rank", RANK_NAME), ("application", program):
        for moment, (_, processes) in samples.items():
            if memories := [usage.memory_mib for usage in processes.values() if usage.name == name]:
                figures[f"{role}_memory_{moment}"] = max(memories), "MiB"
        if "idle_end" in samples:
            (start, before), (end, after) = samples["idle_begin"], samples["idle_end"]
            if used := [after[pid].cpu_seconds - before[pid].cpu_seconds for pid in before.keys() & after.keys()
                        if after[pid].name == name]:
                figures[f"{role}_idle_cpu"] = 100 * max(used) / (end - start), "%"
    return figures


def summarised_figures(summary: str, figure: str) -> Figures:
    """The kernels' time in the run, and on each number of members by its forecast."""
    return {f"{figure}_kernels" + (f"_on_{members}" if members else ""):
            (float(amount) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit], "ms")
            for members, amount, unit in KERNELS_TIME.findall(summary)}


class Runner:
    def __init__(self, machine: Machine, results: Results, patience: float, budget: float, all_warm: bool) -> None:
        self.machine = machine
        self.results = results
        self.patience = patience
        self.start = time.monotonic()
        self.deadline = self.start + budget
        self.all_warm = all_warm
        self.warm: set[tuple[str, str]] = set()

    def progress(self, text: str) -> None:
        print(f"{time.monotonic() - self.start:5.0f} s  {text}", file=sys.stderr, flush=True)

    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def perform(self, run: Run) -> None:
        """After a workload of the yardstick fails, the rest get a new process."""
        if run.warm_up and not self.all_warm and (run.setup.name, run.figure) not in self.warm:
            self.warm.add((run.setup.name, run.figure))
            self.attempt(run, [], {})
        while True:
            started: list[str] = []
            figures: Figures = {}
            failure = self.attempt(run, started, figures)
            for name, (value, unit) in figures.items():
                self.results.add(run.setup.name, name, value, unit)
            shown = ", ".join(f"{name} {value:.4g}" for name, (value, _) in list(figures.items())[:8])
            self.progress(f"  {run.setup.name}: {shown}")
            if failure is None:
                return
            self.results.failures.append(f"{run.setup.name}: {started[-1] if started else run.program}: {failure}")
            self.progress(f"  FAILED {self.results.failures[-1]}")
            run = replace(run, arguments=tuple(name for name in run.arguments if name not in started))
            if not started or not run.arguments or self.out_of_time():
                return

    def attempt(self, run: Run, started: list[str], figures: Figures) -> str | None:
        with contextlib.ExitStack() as stack:
            stats = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "stats.json"
            prefix = (*run.setup.prefix[:-1], "--stats", str(stats), "--") if run.count_bytes else run.setup.prefix
            command = [*prefix, self.machine.program(run.program), *run.arguments]
            variables = dict(run.setup.variables)
            if run.loses_rank:
                variables["FLOTILLA_LOG"] = "debug"  # which tells the interval between checkpoints
            if counts := self.results.values.get(run.counted_by, {}).get(f"{run.figure}_launches"):
                variables["STOPWATCH_LAUNCHES"] = str(int(counts[0]))
            start = time.monotonic()
            try:
                commands = [["taskset", "-c", str(core), *command] for core in run.setup.cores] or [command]
                children = [stack.enter_context(Child(each, variables)) for each in commands]
            except OSError as error:
                return str(error)
            copies = [figures] + [Figures() for _ in children[1:]]
            for child, own in zip(children, copies):
                if failure := self.follow(run, child, started, own):
                    return failure
            for name, (_, unit) in figures.items():
                slowest = min if unit.endswith("/s") else max  # copies are done when the last one is
                figures[name] = slowest(own[name][0] for own in copies), unit
            if run.time_whole:
                figures[run.figure] = time.monotonic() - start, "s"
            if run.count_bytes:
                moved = json.loads(stats.read_text())
                total = sum(moved[f"bytes_{way}_nodes"] for way in ("to", "from", "between"))
                figures[f"{run.figure}_spilled"] = moved["bytes_spilled"] / 1024, "KiB"
                figures[f"{run.figure}_moved"] = total / 1024, "KiB"
        return None

    def follow(self, run: Run, child: Child, started: list[str], figures: Figures) -> str | None:
        samples = {}
        lost = False
        patience = self.patience * (10 if run.long else 1)
        try:
            for line in child.lines(min(patience, max(1.0, self.deadline - time.monotonic()))):
                if line.startswith("# running "):
                    started.append(line.split()[-1])
                elif line.startswith("# sample "):
                    moment = line.split()[-1]
                    samples[moment] = child.sample()
                    if run.under_stopwatch:
                        ranks = [pid for pid, usage in samples[moment][1].items() if usage.name == RANK_NAME]
                        figures[f"{run.figure}_memory_{moment}"] = sum(map(proportional_memory_mib, ranks)), "MiB"
                    child.answer()
                elif line.startswith("# halfway "):
                    if run.loses_rank:
                        intervals = [FIRST_INTERVAL_MS, *INTERVAL.findall(child.all_errors())]
                        figures[f"{run.figure}_interval"] = float(intervals[-1]), "ms"
                        lost = child.lose_rank(2, self.patience)
                    child.answer()
                elif (match := FIGURE.fullmatch(line)) and match[1] not in ("devices", "start_and_build"):
                    name = match[1] if run.program == "yardstick" or not run.figure else renamed(match[1], run.figure)
                    figures[name] = float(match[2]), match[3]
                elif match := BABELSTREAM_ROW.fullmatch(line):
                    figures[match[1].lower()] = float(match[2]) / 1000, "GB/s"
                if self.out_of_time():
                    return "stopped at the end of --budget"
        except TimeoutError:
            return f"stopped after it was silent for too long. {child.last_errors()}"
        figures.update(sampled_figures(samples, run.program))
        if failure := child.failure():
            return failure
        figures.update(summarised_figures(child.all_errors(), run.figure))
        if run.under_stopwatch and run.figure not in figures:
            return "it read no buffer after a launch, so it cannot be timed"
        return "no rank was lost" if run.loses_rank and not lost else None


def renamed(printed: str, figure: str) -> str:
    """heat becomes heat_weak, and filter_kernels becomes copy_kernels."""
    return "_".join([figure, *printed.split("_")[1:]])
