"""The figures of one benchmark session, and their JSON file."""
import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

VERSION = 1


@dataclass
class Results:
    machine: dict[str, str] = field(default_factory=dict)
    groups: list[str] = field(default_factory=list)
    values: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by set-up, then by figure
    units: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # that each group took

    def add(self, setup: str, figure: str, value: float, unit: str) -> None:
        self.values.setdefault(setup, {}).setdefault(figure, []).append(value)
        self.units[figure] = unit

    def __call__(self, setup: str, figure: str) -> float:
        """The median over the rounds. Raises KeyError if it was not measured."""
        return statistics.median(self.values[setup][figure])

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=1) + "\n")
        draft.replace(path)

    def update(self, later: "Results") -> None:
        """Figures that were measured again replace the earlier ones."""
        self.machine.update(later.machine)
        self.groups += [group for group in later.groups if group not in self.groups]
        for setup, figures in later.values.items():
            self.values.setdefault(setup, {}).update(figures)
        self.units.update(later.units)
        self.failures += later.failures
        self.seconds.update(later.seconds)

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            stored = json.loads(path.read_text(encoding="utf-8-sig"))
            if stored.pop("version") == VERSION:
                return Results(**stored)
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise ValueError(f"{path} does not hold benchmark results of version {VERSION}")
