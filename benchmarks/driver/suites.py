"""Other people's programs, which the user has built."""
from collections.abc import Iterator
from pathlib import Path

from .runner import Run
from .setups import Machine, Setup


def polybench_programs(folder: Path | None) -> list[Path]:
    """Each lies in a folder of its own name, with its kernels."""
    return sorted(path for each in (folder.iterdir() if folder else ()) if (path := each / each.name).is_file())


def polybench(machine: Machine, *setups: Setup, warm_up: bool = True) -> Iterator[Run]:
    stopwatch = machine.build / "benchmarks/libstopwatch.so"
    for program in polybench_programs(machine.polybench):
        for setup in setups:
            yield Run(setup, "env", ("-C", str(program.parent), f"LD_PRELOAD={stopwatch}", str(program)), program.name,
                      warm_up=warm_up)


def babelstream(machine: Machine, *setups: Setup) -> Iterator[Run]:
    for setup in setups if machine.babelstream else ():
        yield Run(setup, str(machine.babelstream), ("--csv", "--numtimes", "10"))
