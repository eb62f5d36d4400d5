"""What the steps of a trial really cost, from the values that each had on the two inputs."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactdp.properties.composition.confirming.runs import Coupled, Event, Parted, fingerprint
from exactdp.properties.composition.cost import Cost, Noise

_GAUSSIANS = (Noise.GAUSSIAN, Noise.DISCRETE_GAUSSIAN)
_NOTHING = 1e-9  # a smaller cost may be the rounding of a sum
_SLACK = 1 + 1e-6
Floats = NDArray[np.float64]


class Spent(NamedTuple):
    """A step that moved. `size` is its ε, or its μ if it is `gaussian`; 0 if it is only counted."""

    size: float
    where: str
    gaussian: bool = False
    width: float = math.inf
    times: int = 1


def _less(second: Any, first: Any) -> Floats:
    """Their difference, or 0 where rounding could explain it."""
    if not isinstance(first, np.ndarray | np.generic | float) and type(first) is type(second):
        return np.array([float(second - first)])
    a, b = np.ravel(np.asarray(first, float)), np.ravel(np.asarray(second, float))
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(same, 0, np.nan_to_num(b - a, nan=math.inf, posinf=math.inf, neginf=-math.inf))


def _rounding(*values: Any) -> float:
    single = any(getattr(value, "dtype", None) == np.float32 for value in values)
    sizes = np.abs(np.concatenate([np.ravel(np.asarray(value, float)) for value in values]))
    return float(sizes[np.isfinite(sizes)].max(initial=0)) * (1e-5 if single else 1e-13)


def _beyond(moves: Floats, rounding: float) -> Floats:
    return np.sign(moves) * np.maximum(np.abs(moves) - rounding, 0)


class _Value(NamedTuple):
    """For each entry: how far the data move it, and the number and the scale of its noise, or 0."""

    moves: Floats
    numbers: NDArray[np.int64]
    scales: Floats


class _Reader:
    def __init__(self, noises: list[tuple[Noise, float]]) -> None:
        self.laws = [Noise.UNIFORM, *(law for law, _ in noises)]
        self.units = np.array([0.0, *(unit for _, unit in noises)])
        self.uses, self.needed = Counter[int](), dict[int, str]()
        self.levels = defaultdict[int, list[tuple[float, float, bool, Event, int]]](list)
        self.scales: dict[int, float] = {}

    def value(self, owns: Sequence[Any]) -> _Value:
        first, second, by_one, by_number = owns
        moves = _beyond(_less(second, first), _rounding(first, second))
        one, many = _less(by_one, second), _less(by_number, second)
        ratios = np.nan_to_num(many / one, nan=0, posinf=0, neginf=0)
        numbers = np.rint(ratios)
        known = (np.abs(ratios - numbers) < 0.25) & (numbers > 0) & (numbers < len(self.units))
        found = np.where(known, numbers, 0).astype(np.int64)
        return _Value(moves, found, np.where(known, np.abs(many / numbers), 0) * self.units[found])

    def use(self, numbers: NDArray[np.int64], needed: Any, where: str) -> set[Noise]:
        """Note the noise that a step has, and give the laws of the entries that it needs."""
        self.uses.update(numbers[numbers > 0].tolist())
        own = numbers[needed].tolist()
        if 0 in own:
            raise Parted(f"the data move a value that has no noise of its own{where}")
        self.needed |= dict.fromkeys(own, where)
        return {self.laws[number] for number in own}

    def release(self, value: _Value, where: str) -> Iterator[Spent]:
        moved = np.abs(value.moves) > 1e-12 * value.scales
        laws = self.use(value.numbers, moved, where)
        sizes = np.abs(value.moves[moved]) / value.scales[moved]
        if Noise.GUMBEL in laws or (laws & {*_GAUSSIANS} and len(laws) > 1):
            raise Parted(f"a value is released under noise of another law{where}")
        gaussian = bool(laws & {*_GAUSSIANS})
        yield Spent(float(np.linalg.norm(sizes, 2 if gaussian else 1)), where, gaussian)

    def best(self, value: _Value, where: str) -> Iterator[Spent]:
        swing = float(np.ptp(value.moves)) if value.moves.size else 0.0
        laws = self.use(value.numbers, np.full(value.moves.shape, bool(swing)), where)
        if laws & {*_GAUSSIANS}:
            raise Parted(f"a noisy max has Gaussian noise{where}")
        if swing:
            size = swing / value.scales.min()
            yield Spent(size, where, width=size if laws == {Noise.GUMBEL} else math.inf)

    def comparison(self, events: Sequence[Event], shared: set[int]) -> Iterator[Spent]:
        sides = [self.value([event.own[side] for event in events]) for side in (0, 1)]
        if not all(side.numbers.shape == (1,) and side.numbers[0] for side in sides):
            gaps = [event.own[0] - event.own[1] for event in events]
            yield from self.release(self.value(gaps), events[0].where)
            return
        left = bool(events[0].own[0] >= events[0].own[1])
        level, answer = sorted(sides, key=lambda side: (side.numbers[0] not in shared, side.numbers[0]))
        above = left == (answer is sides[0])
        if events[0].own[0] == events[0].own[1]:  # A tie counts as the comparison says.
            above = bool(events[0].result) == (events[0].label[2] == (answer is sides[0]))
        rise, number = float(answer.moves[0] - level.moves[0]), int(level.numbers[0])
        self.scales[number] = min(self.scales.get(number, math.inf), float(level.scales[0]))
        self.levels[number].append((rise, float(answer.scales[0]), above, events[0], int(answer.numbers[0])))

    def thresholds(self) -> Iterator[Spent]:
        """To keep each comparison, move the threshold, and then each answer that needs it."""
        for number, answers in self.levels.items():
            rises, scales, above = (np.array([each[part] for each in answers]) for part in range(3))
            where, numbers = answers[0][3].where, np.array([number, *(each[4] for each in answers)])
            if self.use(numbers, np.full(numbers.shape, rises.any()), where) & {*_GAUSSIANS, Noise.GUMBEL}:
                raise Parted(f"a sparse vector has noise of another law{where}")
            sizes = []
            for own in (rises, -rises):
                shifts = np.array([[0.0], [own.min()], [own.max()]])
                needs = np.maximum(np.where(above, shifts - own, own - shifts), 0) / scales
                sizes.append(float((np.abs(shifts[:, 0]) / self.scales[number] + needs.sum(axis=1)).min()))
            yield Spent(max(sizes), where)


def _choice(first: Event, second: Event) -> Iterator[Spent]:
    logs = np.array([first.own, second.own])
    # A weight that is too small for a float says nothing, and nor does what it is on the other input.
    logs = logs[:, ~np.isnan(logs).any(axis=0) & np.isfinite(logs).any(axis=0)]
    if not logs.size:
        return
    changes = logs[1] - logs[0]
    totals = np.logaddexp.reduce(logs, axis=1)
    rounding = _rounding(logs)
    size, width = np.abs(changes - (totals[1] - totals[0])).max(), np.ptp(changes)
    yield Spent(float(size) - rounding, first.where, width=float(width) - rounding, times=first.label[-1])


def spending(runs: Sequence[Coupled]) -> list[Spent]:
    """`runs` are on the first input, on the second, and on the second with each nudge."""
    reader, found = _Reader(runs[0].noises), list[Spent]()
    steps = [
        events
        for events in zip(*(run.events for run in runs), strict=True)
        if events[0].kind == "finite" or all(event.own is not None for event in events)
    ]
    compared = Counter(
        int(number)
        for events in steps
        if events[0].kind == "comparison"
        for side in (0, 1)
        for number in reader.value([event.own[side] for event in events]).numbers
    )
    shared = {number for number, count in compared.items() if count > 1}
    for events in steps:
        first, second = events[:2]
        if first.kind in ("release", "best"):
            value = reader.value([event.own for event in events])
            if first.kind == "best":  # A candidate that is ruled out on both inputs needs no noise.
                out = np.ravel(np.isinf(first.own) & (first.own == second.own))
                value = _Value(value.moves[~out], value.numbers[~out], value.scales[~out])
            found += getattr(reader, first.kind)(value, first.where)
        elif first.kind == "comparison":
            found += reader.comparison(events, shared)
        elif first.kind == "choice":
            found += _choice(first, second)
        elif first.kind == "centres":
            moves, gaussian = (
                [float(b - a) for a, b in zip(first.own, second.own, strict=True)],
                first.label[1],
            )
            found.append(Spent(float(np.linalg.norm(moves, 2 if gaussian else 1)), first.where, gaussian))
        elif fingerprint(first.own) != fingerprint(second.own):
            arrays = type(first.own) is type(second.own) is np.ndarray and first.own.shape == second.own.shape
            found.append(Spent(0, first.where, times=int((first.own != second.own).sum()) if arrays else 1))
    found += reader.thresholds()
    for number, where in reader.needed.items():
        if reader.uses[number] > 1:
            raise Parted(f"one draw covers two values{where}")
    counted = {first.where for first, *_ in steps if first.kind == "finite"}
    return [each for each in found if not each.size <= _NOTHING or (not each.size and each.where in counted)]


def require_within(spent: list[Spent], cost: Cost, thresholds: float, coins_in: int) -> None:
    """Each step must have a place of its own in the ledger, and together they must cost no more.

    `thresholds` is the most that one threshold costs with its hits.
    """
    sampled = any(family.rate < 1 for _, family in cost.lines)
    for gaussian in (False, True):
        slots: list[tuple[float, int]] = []
        for (_, family), line in sorted(cost.lines.items(), key=lambda entry: -entry[1].size):
            if (family.noise in _GAUSSIANS) == gaussian and family.noise is not Noise.HIT:
                size = thresholds if family.noise is Noise.THRESHOLD else line.size
                slots.append((size, line.times if family.rate == 1 else min(line.times, coins_in)))
        slots.sort()
        for step in sorted((each for each in spent if each.gaussian == gaussian), reverse=True):
            left = step.times
            while left:
                size, times = slots.pop() if slots else (-1, 0)
                if not step.size <= size * _SLACK + _NOTHING:
                    raise Parted(f"a step that costs {step.size:.6g} has no place in the ledger{step.where}")
                slots += [(size, times - left)] if times > left else []
                left -= min(left, times)
    if sampled:
        return
    pure = sum(each.size * each.times for each in spent if not each.gaussian)
    squares = sum(each.size**2 * each.times for each in spent if each.gaussian)
    rho = squares / 2 + sum(
        min(each.size, each.size**2 / 2, each.width**2 / 8) * each.times
        for each in spent
        if not each.gaussian
    )
    totals = [(pure, cost.epsilon), (rho, cost.rho)]
    if all(family.noise is not Noise.DISCRETE_GAUSSIAN for _, family in cost.lines):
        totals.append((squares, cost.mu_squared))
    for real, bound in totals:
        if not real <= bound * _SLACK + _NOTHING * len(spent):
            raise Parted(f"the steps together cost {real:.6g}, and the ledger has {bound:.6g}")
