"""The results as pictures. A picture whose figures were not measured is left out."""
from collections.abc import Callable
from inspect import signature
from itertools import product
from pathlib import Path
from typing import Any

from .groups import SCALING_RANKS
from .results import Results
from .tables import number
from .targets import APPLICATIONS, CORE, CORES, timed_programs

LABELS = {"native": "native driver", "flotilla": "Flotilla", "network": "Flotilla, --network-only",
          "peer": "PoCL-Remote", "mpi": "MPI", "mpi network": "MPI over TCP"}
COLOURS = {"native": "#7f7f7f", "flotilla": "#0b62a4", "network": "#6db1e4", "peer": "#d9822b", "mpi": "#555555",
           "mpi network": "#b5b5b5"}
MAIN = {"native": "main native", "flotilla": "main flotilla 1", "network": "main network 1"}


def measured(results: Results, setup: str, figure: str) -> bool:
    return figure in results.values.get(setup, {})


def bars(axes: Any, results: Results, title: str, figures: list[str], setups: dict[str, str]) -> None:
    setups = {kind: setup for kind, setup in setups.items() if any(measured(results, setup, name) for name in figures)}
    for index, (kind, setup) in enumerate(setups.items()):
        width = 0.8 / len(setups)
        points = {place - 0.4 + (index + 0.5) * width: results(setup, name)
                  for place, name in enumerate(figures) if measured(results, setup, name)}
        drawn = axes.bar(list(points), list(points.values()), width, label=LABELS[kind], color=COLOURS[kind])
        axes.bar_label(drawn, [number(value) for value in points.values()], fontsize=8)
    axes.set_xticks(range(len(figures)), figures)
    axes.margins(y=0.3)
    axes.set_title(title)


def latency(results: Results, left: Any, right: Any) -> None:
    bars(left, results, "Main device (µs, lower is better)", ["round_trip", "kernel_then_read", "stream"], MAIN)
    bars(right, results, "Two one-core devices (µs, lower is better)", ["round_trip", "stream", "hop", "small_update"],
         {"native": "cpu native", **{kind: f"cpu {kind} 2" for kind in ("flotilla", "network")}})
    right.set_yscale("log")


def peer(results: Results, left: Any, right: Any) -> None:
    setups = {kind: f"compared {kind}" for kind in ("flotilla", "network", "peer")}
    bars(left, results, "Two one-core devices (µs, lower is better)", ["round_trip", "stream", "hop", "small_update"],
         setups)
    left.set_yscale("log")
    bars(right, results, "The same (GB/s)", ["upload", "download", "migrate"], setups)


def transfers(results: Results, left: Any, right: Any) -> None:
    for axes, way in (left, "upload"), (right, "download"):
        for kind, setup in MAIN.items():
            sizes = [1024 * 4**power for power in range(9) if measured(results, setup, f"{way}_{1024 * 4**power}")]
            if sizes:
                axes.semilogx(sizes, [results(setup, f"{way}_{size}") for size in sizes], "o-", base=2,
                              label=LABELS[kind], color=COLOURS[kind])
        axes.set_xticks([2**10, 2**14, 2**18, 2**22, 2**26], ["1 KiB", "16 KiB", "256 KiB", "4 MiB", "64 MiB"])
        axes.set(title=f"{way.capitalize()}, with a kernel (GB/s)", ylim=(0, None))


def collectives(results: Results, left: Any, right: Any) -> None:
    names = ["broadcast", "all_gather", "all_to_all", "all_reduce"]
    bars(left, results, "64 MiB on 8 ranks (ms, lower is better)", names,
         {"mpi": "mpi flotilla", "flotilla": "cpu flotilla 8"})
    bars(right, results, "The same over TCP", names, {"mpi network": "mpi network", "network": "cpu network 8"})


def scaling(results: Results, left: Any, right: Any) -> None:
    for axes, kind in (left, "strong"), (right, "weak"):
        for program, label, colour in ("nbody", "N-body", "#0b62a4"), ("heat", "heat", "#d9822b"):
            name = f"{program}_{kind}"
            ranks = [count for count in SCALING_RANKS if measured(results, f"cpu flotilla {count}", name)]
            if not ranks or not measured(results, "cpu native", name):
                continue
            gains = [results(f"cpu flotilla {count}", name) / results("cpu native", name) for count in ranks]
            if program == "heat":  # a time, not a rate
                gains = [(count if kind == "weak" else 1) / gain for count, gain in zip(ranks, gains)]
            axes.plot([1, *ranks], [1, *gains], "o-", label=label, color=colour)
        if axes.has_data():
            axes.plot([1, SCALING_RANKS[-1]], [1, SCALING_RANKS[-1]], ":", color="grey", label="ideal")
        axes.set(title=f"{kind.capitalize()} scaling", xlabel="one-core ranks", ylabel="speed against one native core")


def applications(results: Results, left: Any) -> None:
    """Against one core if that was measured, or else against twelve."""
    names = timed_programs(results, APPLICATIONS)
    base = CORE if all(measured(results, CORE, name) for name in names) else CORES
    gains = Results()
    for name, setup in product(names, (CORES, APPLICATIONS)):
        if measured(results, base, name) and measured(results, setup, name):
            gains.add(setup, name, results(base, name) / results(setup, name), "×")
    title = "Speed on twelve CPU cores, against " + ("one native core" if base == CORE else "the native driver")
    bars(left, gains, title, names, {"native": CORES, "flotilla": APPLICATIONS})


PLOTS: list[Callable[..., None]] = [latency, peer, transfers, collectives, scaling, applications]


def draw(results: Results, folder: Path) -> None:
    """Raises ImportError without matplotlib."""
    from matplotlib.figure import Figure

    for plot in PLOTS:
        figure = Figure(figsize=(11, 3.8), layout="constrained")
        panels = figure.subplots(1, len(signature(plot).parameters) - 1, squeeze=False)[0]
        plot(results, *panels)
        for axes in panels:
            axes.spines[["top", "right"]].set_visible(False)
            if axes.has_data():
                axes.legend(frameon=False, fontsize=8, loc="upper left")
            else:
                axes.remove()
        if figure.axes:
            figure.savefig(folder / f"{plot.__name__}.png", dpi=90)
