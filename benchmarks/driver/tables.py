"""The results as Markdown."""
from collections.abc import Sequence

from .results import Results
from .targets import Target, targets_for


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}" if value < 100 else f"{value:.0f}"


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "".join("| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in ruled)


def target_row(target: Target, results: Results) -> list[str]:
    start = [target.figure, target.setup, target.wording()]
    try:
        value, reference = results(target.setup, target.figure), target.reference(results)
    except KeyError:
        return [*start, "", "", "", "", "not measured"]
    limit = target.limit(results)
    met = value <= limit if target.at_most else value >= limit
    if target.exact:
        met = set(results.values[target.setup][target.figure]) == {limit}
        return [*start, "", "", "", "", "met" if met else "MISSED"]
    return [*start, f"{number(value)} {results.units[target.figure]}", number(reference) if reference else "",
            number(value / reference) if reference else "", number(limit), "met" if met else "MISSED"]


def verdicts(results: Results) -> str:
    rows = [target_row(target, results) for target in targets_for(results)]
    head = ["Figure", "Set-up", "Target", "Measured", "Reference", "Ratio", "Limit", "Verdict"]
    counts = ", ".join(f"{sum(row[-1].lower() == verdict for row in rows)} {verdict}"
                       for verdict in ("met", "missed", "not measured"))
    return table([head, *rows]) + f"\nTargets: {counts}.\n" + "".join(f"- Failed: {why}\n" for why in results.failures)


def report(results: Results) -> str:
    machine = "".join(f"- {name}: {value}\n" for name, value in results.machine.items())
    rows = [[figure, setup, number(results(setup, figure)), unit, f"{number(min(values))} to {number(max(values))}"]
            for figure, unit in results.units.items() for setup, figures in results.values.items()
            if (values := figures.get(figure))]
    figures = table([["Figure", "Set-up", "Median", "Unit", "Range"], *rows])
    return f"# Benchmarks\n\n{machine}\n## Targets\n\n{verdicts(results)}\n## All figures\n\n{figures}"
