"""Other people's programs, which the user has built."""
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .runner import Run
from .setups import Machine, Setup


def polybench_programs(folder: Path | None) -> list[Path]:
    """Each lies in a folder of its own name, with its kernels."""
    return sorted(path for each in (folder.iterdir() if folder else ()) if (path := each / each.name).is_file())


def timed(machine: Machine, setup: Setup, name: str, command: list[str]) -> Run:
    """Under the stopwatch, and in the program's own folder, where it may keep its kernels."""
    stopwatch = machine.build / "benchmarks/libstopwatch.so"
    return Run(setup, "env", ("-C", str(Path(command[0]).parent), f"LD_PRELOAD={stopwatch}", *command), name,
               under_stopwatch=True)


def polybench(machine: Machine, *setups: Setup, warm_up: bool = True) -> Iterator[Run]:
    for program in polybench_programs(machine.polybench):
        for setup in setups:
            yield replace(timed(machine, setup, program.name, [str(program)]), warm_up=warm_up)


def babelstream(machine: Machine, *setups: Setup) -> Iterator[Run]:
    for setup in setups if machine.babelstream else ():
        yield Run(setup, str(machine.babelstream), ("--csv", "--numtimes", "10"))
