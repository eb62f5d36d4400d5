"""The steps of a mechanism and their costs, in words."""

from __future__ import annotations

import linecache
import math
from pathlib import Path

from exactdp.properties.composition.bounding import Outcome
from exactdp.properties.composition.cost import Cost, Family, Line, Noise, Place

_GAUSSIANS = (Noise.GAUSSIAN, Noise.DISCRETE_GAUSSIAN)
_MOST_LINES = 12


def _source(place: Place) -> str:
    return linecache.getline(*place).strip()


def trouble_of(outcome: Outcome) -> str:
    if outcome.place is None or not outcome.place[1]:
        return outcome.trouble
    path, line = outcome.place
    return f"{outcome.trouble} (at {path}:{line}: {_source(outcome.place)})"


def _shown(value: float) -> str:
    return f"{value if value > 1e-100 else 0:.6g}"


def _row(place: Place, family: Family, line: Line) -> str:
    gaussian = family.noise in _GAUSSIANS
    what = family.noise.value + (f" on a sample at rate {family.rate:.6g}" if family.rate < 1 else "")
    parts = [f"{Path(place[0]).name}:{place[1]}: {line.times:,} × {what}"]
    if family.noise is not Noise.FINITE:
        unit = "L2 " if gaussian else "L1 " if family.noise in (Noise.LAPLACE, Noise.DISCRETE_LAPLACE) else ""
        name = (
            "range of the scores' changes"
            if family.noise in (Noise.CHOICE, Noise.NOISY_MAX)
            else f"{unit}sensitivity"
        )
        parts.append(f"{name} {_shown(line.sensitivity)}")
    cost = f"rho {_shown(line.size * line.size / 2)}" if gaussian else f"epsilon {_shown(line.size)}"
    cost += f" and delta {line.delta:.3g}" if line.delta else ""
    parts.append(f"{cost} each{' before sampling' if family.rate < 1 else ''}")
    return ", ".join(parts) + f", less for {line.shared:,} that are parts of one vector" * bool(line.shared)


def ledger(cost: Cost) -> list[str]:
    """One row for the steps of each line, the dearest first."""

    def spent(line: Line, family: Family) -> float:
        size = line.size * family.rate
        return size * (math.sqrt(line.times) if family.noise in _GAUSSIANS else line.times)

    order = sorted(
        cost.lines.items(), key=lambda entry: (-round(spent(entry[1], entry[0][1]), 9), entry[0][0])
    )
    rows = [_row(place, family, line) for (place, family), line in order[:_MOST_LINES]]
    more = [f"and {len(order) - _MOST_LINES} cheaper lines"] if len(order) > _MOST_LINES else []
    return rows + more or ["no step depends on the data of these pairs"]
