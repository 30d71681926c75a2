"""Runs the benchmarks on the native driver and on Flotilla, interleaved, and holds the figures against the targets."""
import argparse
import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from . import plots, tables
from .groups import DEFAULT_GROUPS, GROUPS, NEEDS
from .results import Results
from .runner import Runner
from .setups import Machine
from .suites import polybench_programs
from .targets import add_means


def application(given: str) -> tuple[str, list[str]]:
    name, _, command = given.partition("=")
    words = shlex.split(command)
    if not name.isalnum() or not words or not (program := shutil.which(words[0])):
        raise argparse.ArgumentTypeError(f"'{given}' is not a name of letters and digits, then =, then a program")
    return name, [os.path.abspath(program), *words[1:]]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/benchmark", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="groups:\n" + "".join(f"  {name:19}{group.__doc__}\n" for name, group in GROUPS.items()) +
        "\nThe status is 1 if a run failed or was left out. A missed target is only reported.")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help="only these groups of rows")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="for JSON, tables and plots (BUILD/results)")
    parser.add_argument("--build", type=Path, default=Path("build"), help="a tree that is built already")
    parser.add_argument("--rounds", type=int, default=1, help="repeats each group, and takes medians")
    parser.add_argument("--peer", type=Path, metavar="PREFIX", default=os.environ.get("FLOTILLA_PEER") or None,
                        help="where PoCL-Remote is installed (FLOTILLA_PEER)")
    parser.add_argument("--polybench", type=Path, metavar="FOLDER",
                        help="has each of PolyBench-ACC's OpenCL programs as NAME/NAME, beside its kernels")
    parser.add_argument("--babelstream", type=Path, metavar="PROGRAM", help="BabelStream, built for OpenCL")
    parser.add_argument("--application", type=application, action="append", default=[], metavar="NAME=COMMAND",
                        help="an OpenCL program for one device that ends by reading its result; may be repeated")
    parser.add_argument("--patience", type=float, default=30, metavar="S", help="stops a run that is this long silent")
    parser.add_argument("--budget", type=float, default=3600, metavar="S", help="stops everything after this long")
    parser.add_argument("--warm", action="store_true", help="the drivers' caches have the kernels: no run to fill them")
    parser.add_argument("--quick", action="store_true", help="tiny sizes and few ranks, to see that it all runs")
    parser.add_argument("--report", type=Path, nargs="+", metavar="JSON",
                        help="runs nothing: makes tables and plots of these results, where later figures win")
    options = parser.parse_args()
    for name in options.groups:
        if name not in GROUPS:
            parser.error(f"there is no group '{name}', only {', '.join(GROUPS)}")
    if options.peer and not (options.peer / "bin/pocld").exists():
        parser.error(f"--peer: there is no {options.peer / 'bin/pocld'}")
    if options.polybench and not (options.polybench.is_dir() and polybench_programs(options.polybench)):
        parser.error(f"--polybench: there is no program such as {options.polybench / 'gemm/gemm'}")
    if "peer" in options.groups and not options.peer:
        parser.error("the group 'peer' needs --peer")
    if min(options.rounds, options.patience, options.budget) <= 0:
        parser.error("--rounds, --patience and --budget must be above zero")
    return options


def measure(options: argparse.Namespace, results: Results, path: Path) -> None:
    if options.quick:
        os.environ["BENCHMARK_SHRINK"] = "64"
    machine = Machine(options.build.resolve(), options.peer, 3 if options.quick else None)
    machine.polybench, machine.babelstream = (path and path.resolve()
                                              for path in (options.polybench, options.babelstream))
    machine.applications = dict(options.application)
    results.machine = {"devices": "; ".join(machine.devices), "cores": str(len(machine.cores)),
                       "system": platform.platform(), "sizes": "tiny, so meaningless" if options.quick else "full"}
    wanted = options.groups or DEFAULT_GROUPS
    results.groups = [name for name in GROUPS if name in wanted or name in map(NEEDS.get, wanted)]
    runner = Runner(machine, results, options.patience, options.budget, options.warm)
    for index, name in enumerate(results.groups, 1):
        runner.progress(f"[{index}/{len(results.groups)}] {name}")
        start = time.monotonic()
        for run in options.rounds * list(GROUPS[name](machine)):
            if runner.out_of_time():
                results.failures.append(f"--budget ran out; unfinished: {' '.join(results.groups[index - 1:])}")
                return
            runner.perform(run)
            results.save(path)
        results.seconds[name] = round(time.monotonic() - start, 1)


def main() -> int:
    options = parse_options()
    folder: Path = options.out or options.build / "results"
    folder.mkdir(parents=True, exist_ok=True)
    results = Results()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for path in options.report or []:
            results.update(Results.load(path))
        if not options.report:
            measure(options, results, folder / "results.json")
    except KeyboardInterrupt:
        results.failures.append("interrupted")
    add_means(results)
    results.save(folder / "results.json")
    (folder / "results.md").write_text(tables.report(results), encoding="utf-8")
    print(tables.verdicts(results), flush=True)
    try:
        plots.draw(results, folder)
    except ImportError:
        print("There is no matplotlib here; --report makes the plots where there is.")
    print(f"The results are in {folder}")
    return 1 if results.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        sys.exit(f"scripts/benchmark: {error}")
