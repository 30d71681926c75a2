"""Runs random commands from many threads on three ranks, and checks that no process's memory grows."""
import argparse
import statistics
import sys
from pathlib import Path

from .processes import RANK_NAME, Child

PROGRAM = "opencl-tests"
SAMPLES = 120


def watch(child: Child, seconds: int) -> dict[str, list[float]]:
    """Each process's memory in MiB, until the program ends."""
    series: dict[str, list[float]] = {}
    interval = max(0.2, seconds / SAMPLES)
    for tick in range(int((seconds + 300) / interval)):
        try:
            for line in child.lines(interval):
                print(line, flush=True)
            return series
        except TimeoutError:
            now = {f"{usage.name} {pid}": usage.memory_mib for pid, usage in sorted(child.sample()[1].items())
                   if usage.name in (RANK_NAME, PROGRAM)}
        for name, memory in now.items():
            series.setdefault(name, []).append(memory)
        if tick % 10 == 9:
            print(f"{(tick + 1) * interval:6.0f} s  MiB:", *(f"{memory:5.0f}" for memory in now.values()), flush=True)
    sys.exit("scripts/soak: the program is five minutes overdue")


def is_flat(name: str, memories: list[float]) -> bool:
    """Compares the last quarter of the run with the second: the first fills caches and rings."""
    quarter = len(memories) // 4
    early, late = statistics.median(memories[quarter:2 * quarter]), statistics.median(memories[-quarter:])
    flat = late <= 1.05 * early + 16
    print(f"{name}: {early:.0f} MiB, then {late:.0f}, at most {max(memories):.0f}: {'flat' if flat else 'GROWING'}")
    return flat


def main() -> int:
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    parser.add_argument("--seconds", type=int, default=1200)
    parser.add_argument("--threads", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--network-only", action="store_true")
    parser.add_argument("--build", type=Path, default=Path("build"), help="a tree that is built already")
    options = parser.parse_args()
    if options.seconds < 5 or options.threads < 1 or options.seed < 0:
        parser.error("it needs five seconds, a thread and a seed that is not negative")

    command = [str(options.build / "bin/flotilla"), "run", "-n", "3", *["--network-only"] * options.network_only, "--",
               str(options.build / "test/opencl" / PROGRAM), "[random]"]
    variables = {f"FLOTILLA_TEST_{name.upper()}": str(vars(options)[name]) for name in ("seconds", "threads", "seed")}
    with Child(command, variables) as child:
        series = watch(child, options.seconds)
        if failure := child.failure():
            sys.exit(f"scripts/soak: {failure}")
    verdicts = [is_flat(name, memories) for name, memories in series.items() if len(memories) >= 8]
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"scripts/soak: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
