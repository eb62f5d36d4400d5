"""Numbers computed from an output, whose ranges make events. Each is written for arrays and as code."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, combinations

import numpy as np

from exactdp.properties.blackbox.sample import Block, Floats
from exactdp.properties.blackbox.screening import suspects

_MOST_SINGLE, _MOST_PAIRED, MOST_FITTED, _MOST_RANKED = 12, 4, 128, 4000
_MOST_SPANNING = 256  # outputs of each input from which shared noise is learnt
_MOST_GAUGED = 32  # outputs of each input from which a leaf's size and precision are read
_OFF_GRID = 0.123456789  # so that rounding does not carry a whole number across the wrap
_FINE, _LEAST_STEP = 1e6, 1e-3  # cells to the unit in which the steps of a grid are measured
_GRIDS, _MOST_CELLS = (10**6, 10**9, 2**20), 1e12  # cells to the unit; and in a value that doubles place well


@dataclass(frozen=True)
class Feature:
    """`code` is a Python expression in the leaves `x`. `values` computes it for each row of a matrix."""

    code: str
    text: str
    values: Callable[[Floats], Floats]
    whole: bool = False
    # If rounding makes it vary where, over the reals, it would not: how fast it moves with each leaf.
    slopes: tuple[tuple[int, float], ...] = ()

    def of(self, block: Block) -> Floats:
        return self.values(block.numbers)

    def single_precision_blur(self, blocks: Sequence[Block]) -> float:
        """How far two roundings of each float32 leaf can move it. Such a leaf is known by its values."""
        slots, slopes = zip(*self.slopes, strict=True)
        head = np.concatenate([block.numbers[:_MOST_GAUGED, list(slots)] for block in blocks])
        head = np.where(np.isfinite(head), head, 0)
        sizes = np.abs(head).max(0, initial=0)
        exact = (head == np.round(head)).all(0) & (sizes < 2**24)
        narrow = (head == head.astype(np.float32)).all(0) & ~exact
        return float(np.abs(slopes)[narrow] @ sizes[narrow]) * 2.0**-23


def _slopes(slots: Sequence[int], weights: Iterable[float] = ()) -> tuple[tuple[int, float], ...]:
    """With no weights, each leaf has a slope of 1."""
    return tuple(zip(slots, list(weights) or [1.0] * len(slots), strict=True))


def _linear(terms: Sequence[tuple[int, float]], numbers: Floats) -> Floats:
    total = np.zeros(len(numbers))
    for slot, weight in terms:  # in the order of the code, so that both round alike
        total += weight * numbers[:, slot]
    return total


def _listed(parts: Sequence[str]) -> str:
    text = " + ".join(parts[:4]).replace("+ -", "- ")
    return text + (f" + {len(parts) - 4} more terms" if len(parts) > 4 else "")


def _summed(parts: Sequence[str]) -> str:
    return f"({' + '.join(parts)})"


def _weighted(terms: Sequence[tuple[int, float]], names: Sequence[str]) -> Feature:
    texts = [{1: "", -1: "-"}.get(w, f"{w:.4g}·") + names[slot] for slot, w in terms]  # type: ignore[call-overload]
    code = _summed([f"{w!r} * x[{slot}]" for slot, w in terms])
    return Feature(code, _listed(texts), partial(_linear, terms), slopes=tuple(terms))


def leaf(block: Block, slot: int) -> Feature:
    whole = block.columns[slot].dtype.kind in "bi"
    return Feature(f"x[{slot}]", block.names[slot], partial(_linear, [(slot, 1.0)]), whole)


def _places(slot: int, numbers: Floats) -> Floats:
    """How many binary places each float has."""
    finite = np.isfinite(numbers[:, slot])
    fraction, exponent = np.frexp(np.where(finite, numbers[:, slot], 0.0))
    digits = np.abs(fraction * 2.0**53).astype(np.int64)
    lowest = np.frexp((digits & -digits).astype(float))[1] - 1
    return np.where(finite, np.where(digits > 0, np.maximum(53 - exponent - lowest, 0), 0), np.nan)


def _fraction(slot: int, numbers: Floats) -> Floats:
    return np.where(np.abs(numbers[:, slot]) < 1e9, (numbers[:, slot] + _OFF_GRID) % 1, np.nan)


def _decimals(slot: int, cells: int, numbers: Floats) -> Floats:
    scaled = numbers[:, slot] * cells
    return np.where(np.abs(scaled) < _MOST_CELLS, (scaled + _OFF_GRID) % 1 * 1000 // 1, np.nan)


def _within_grid(name: str, slot: int, cells: int) -> Feature:
    """Noise on a grid does not hide where the true value lies between its points."""

    own = f"x[{slot}] * {cells}"
    code = f"(({own} + {_OFF_GRID}) % 1 * 1000 // 1 if abs({own}) < {_MOST_CELLS} else inf - inf)"
    text = f"the first three decimals of {name} × {cells} + {_OFF_GRID}"
    return Feature(code, text, partial(_decimals, slot, cells), True)


def _grid_of(block: Block, slot: int) -> int:
    """The cells to the unit of a grid on which a leaf seems to move, as a count over n does. Else 1."""
    head = block.numbers[:8, slot]
    head = head[np.abs(head) < 1e12]
    most = int(min(1e6, (1e14 / np.abs(head).max(initial=1)) ** 0.5))
    cells = math.lcm(*(Fraction(step).limit_denominator(most).denominator for step in np.diff(head).tolist()))
    return cells if cells <= most else 1


def _off_grid(slot: int, origin: float, step: float, gap: float, numbers: Floats) -> Floats:
    own = numbers[:, slot]
    return np.where(np.abs(own) < 1e9, np.abs((own - origin + step / 2) % step - step / 2) > gap, 0.0)


def _shifted_grid(first: Block, second: Block) -> Iterator[Feature]:
    """For any leaf that moves in steps which do not lead from one input's values to the other's."""
    steps, origins = [], []
    for block in (first, second):
        head = block.numbers[:_MOST_GAUGED]
        head = np.sort(np.where(np.abs(head) < 1e9, head, 0), 0)
        clamped = (head == head[0]) | (head == head[-1])
        origins.append(head[clamped.argmin(0), np.arange(head.shape[1])])
        steps.append(
            np.gcd.reduce(np.rint(np.where(clamped, 0, head - origins[-1]) * _FINE).astype(np.int64))
        )
    step = np.gcd(*steps) / _FINE
    step = np.where(step < _LEAST_STEP, steps[0] / _FINE, step)  # Rounding may hide the second one's.
    gaps = (
        np.where(step >= _LEAST_STEP, np.abs((origins[1] - origins[0] + step / 2) % step - step / 2), 0) / 2
    )
    for slot in np.argsort(-gaps)[:2].tolist():
        # A smaller gap may be the rounding of single precision.
        if (gap := float(gaps[slot])) > 1e-5 + 2.0**-21 * abs(origins[0][slot]) * _is_single(first, slot):
            origin, size = float(origins[0][slot]), float(step[slot])
            off = f"abs((x[{slot}] - {origin} + {size / 2}) % {size} - {size / 2})"
            code = f"(abs(x[{slot}]) < 1e9 and {off} > {gap})"
            text = f"whether {first.names[slot]} is off the grid of steps of {size:g} through {origin:g}"
            yield Feature(code, text, partial(_off_grid, slot, origin, size, gap), True)


def _is_single(block: Block, slot: int) -> bool:
    head = block.numbers[:_MOST_GAUGED, slot].clip(-1e38, 1e38)
    return np.array_equal(head, head.astype(np.float32), equal_nan=True)


def ranked(first: Block, second: Block) -> list[int]:
    """The numeric leaves that vary: those that may leak, then those whose centre or spread moves most."""
    a, b = (np.nan_to_num(block.numbers[:_MOST_RANKED]).clip(-1e100, 1e100) for block in (first, second))
    if not len(a) or not len(b):
        return []
    spreads = a.std(0), b.std(0)
    gaps = np.abs(a.mean(0) - b.mean(0)) + np.abs(spreads[0] - spreads[1])
    scales = spreads[0] + spreads[1]
    order = np.argsort(-gaps / (scales + 1e-300), kind="stable")
    slots: list[int] = order[((gaps > 0) | (scales > 0))[order]].tolist()
    if len(first.columns) <= _MOST_SINGLE:
        return slots + [s for s in range(len(gaps)) if s not in slots and _varies(first, second, s)]
    return list(dict.fromkeys([*slots[:2], *suspects(first.numbers, second.numbers, 3), *slots]))


def _varies(first: Block, second: Block, slot: int) -> bool:
    return len(np.unique(np.concatenate([first.numbers[:, slot], second.numbers[:, slot]]))) > 1


def _joint(first: Block, slots: Sequence[int]) -> list[int]:
    """Those worth combining. A clock or a counter, which only rises, would drown the others."""
    head = first.numbers[:200]
    rising = (head[1:] >= head[:-1]).all(0) & ((head[1:] > head[:-1]).sum(0) > 10)
    return [slot for slot in slots if not rising[slot]]


def _long_sum(slots: list[int], weights: Floats, text: str) -> Feature:
    code = f"sum(w * x[i] for i, w in zip({slots}, {weights.tolist()}))"
    return Feature(code, text, lambda numbers: numbers[:, slots] @ weights, slopes=_slopes(slots, weights))


def _over_all(slots: list[int], first: Block, second: Block) -> Iterator[Feature]:
    """For a leak that is spread thinly over very many leaves."""
    yield Feature(
        f"sum(x[i] for i in {slots})",
        "the sum of the entries that vary",
        lambda numbers: numbers[:, slots].sum(1),
        slopes=_slopes(slots),
    )
    a, b = (np.nan_to_num(x.numbers[:_MOST_RANKED, slots]).clip(-1e100, 1e100) for x in (first, second))
    centres, weights = (a.mean(0) + b.mean(0)) / 2, (a.mean(0) - b.mean(0)) / (a.var(0) + b.var(0) + 1e-100)
    yield _long_sum(slots, weights, "a weighted sum of the entries")
    yield Feature(
        f"sum(abs(x[i] - c) for i, c in zip({slots}, {centres.tolist()}))",
        "the total distance of the entries from their means",
        lambda numbers: np.abs(numbers[:, slots] - centres).sum(1),
        slopes=_slopes(slots),
    )


def _cancelling(slots: list[int], first: Block, second: Block) -> Iterator[Feature]:
    """For very many leaves that share noise. The one that leaks need not move more than the others."""
    a, b = (np.nan_to_num(x.numbers[:_MOST_SPANNING, slots]).clip(-1e100, 1e100) for x in (first, second))
    noise = np.concatenate([a - a.mean(0), b - b.mean(0)])
    scales = noise.std(0) + 1e-12 * np.abs(a).max(0) + 1e-12 * np.abs(b).max(0) + 1e-100
    noise /= scales
    shift = (a.mean(0) - b.mean(0)) / scales

    # Leaves with one noise have one projection, up to its sign, so sorting puts them side by side.
    projected = np.cos(np.arange(len(noise)) ** 2) @ noise
    order, signs = np.argsort(np.abs(projected)), np.where(projected < 0, -1.0, 1.0)
    left = np.diff((noise * signs)[:, order]).std(0)
    at = int(np.argmax(np.abs(np.diff((shift * signs)[order])) / (left + 1e-6)))
    one, other = order[at : at + 2]
    ratio = float(signs[one] * signs[other] * scales[one] / scales[other])
    yield _weighted([(slots[one], 1.0), (slots[other], -ratio)], first.names)

    # If there are few draws in all, some of the shift lies outside the space that the noise spans.
    gram = noise @ noise.T + 1e-6 * len(slots) * np.eye(len(noise))
    weights = (shift - np.linalg.solve(gram, noise @ shift) @ noise) / scales
    if (largest := np.abs(weights).max()) > 0:
        yield _long_sum(
            slots, weights / largest, "a weighted sum of the entries in which their shared noise cancels"
        )


def plain_features(first: Block, second: Block, slots: Sequence[int], bits: bool) -> Iterator[Feature]:
    """Single leaves, differences, the sum and the extremes. With `bits`, how fine a float's last bit is."""
    names = first.names
    if slots and min(first.size, second.size) >= _MOST_GAUGED:
        yield from chain(_shifted_grid(first, second), _shifted_grid(second, first))
    for rank, slot in enumerate(slots[:_MOST_SINGLE]):
        yield leaf(first, slot)
        if first.columns[slot].dtype.kind != "f":
            continue
        if rank < _MOST_PAIRED:
            code = f"((x[{slot}] + {_OFF_GRID}) % 1 if abs(x[{slot}]) < 1e9 else inf - inf)"
            text = f"the fractional part of {names[slot]} + {_OFF_GRID}"
            yield Feature(code, text, partial(_fraction, slot), slopes=_slopes([slot]))
        if not rank and not (_is_single(first, slot) and _is_single(second, slot)):
            grids = {*_GRIDS, _grid_of(first, slot), _grid_of(second, slot)} - {1}
            yield from (_within_grid(names[slot], slot, cells) for cells in sorted(grids))
        if bits:
            code = (
                f"(x[{slot}].as_integer_ratio()[1].bit_length() - 1 if abs(x[{slot}]) < inf else inf - inf)"
            )
            yield Feature(code, f"the number of binary places of {names[slot]}", partial(_places, slot), True)
    if len(slots) < 2 or len(slots := _joint(first, slots)) < 2:
        return
    for one, other in combinations(sorted(slots[:_MOST_PAIRED]), 2):
        yield _weighted([(one, 1.0), (other, -1.0)], names)
    yield _weighted([(slot, 1.0) for slot in sorted(slots[:MOST_FITTED])], names)
    chosen = sorted(slots)
    among = ", ".join(names[slot] for slot in chosen[:4]) + ", ..." * (len(chosen) > 4)
    for word, extreme in (("min", np.min), ("max", np.max)):
        code = f"({word}(x[i] for i in {chosen}) if all(x[i] == x[i] for i in {chosen}) else inf - inf)"
        values = partial(lambda f, numbers: f(numbers[:, chosen], 1), extreme)
        yield Feature(
            code, f"{word}({among})", values, slopes=tuple((slot, 1 / len(chosen)) for slot in chosen)
        )


def _clipped(terms: Sequence[tuple[int, float, float, float]], numbers: Floats) -> Floats:
    total = np.zeros(len(numbers))
    for slot, weight, low, high in terms:
        total += weight * numbers[:, slot].clip(low, high)
    return total


def _distance(terms: Sequence[tuple[int, float, float]], numbers: Floats) -> Floats:
    total = np.zeros(len(numbers))
    for slot, weight, centre in terms:
        total += weight * np.abs(numbers[:, slot] - centre)
    return total


def _quotient(top: int, bottom: int, numbers: Floats) -> Floats:
    return numbers[:, top] / np.where(numbers[:, bottom] == 0, np.nan, numbers[:, bottom])


def _steady_quotient(slots: list[int], names: Sequence[str], a: Floats, b: Floats) -> Iterator[Feature]:
    """Of the two leaves whose quotient best tells the inputs apart, as a count's by its share does."""
    logs = [np.log(np.abs(x[(x != 0).all(1)][:_MOST_SPANNING])) for x in (a, b)]
    if min(map(len, logs)) < 10:
        return
    shift, joint = logs[0].mean(0) - logs[1].mean(0), np.cov(logs[0].T) + np.cov(logs[1].T)
    spread = np.sqrt(np.abs(np.add.outer(joint.diagonal(), joint.diagonal()) - 2 * joint))
    scores = np.abs(np.subtract.outer(shift, shift)) / (spread + 1e-7)
    one, other = np.unravel_index(np.argmax(scores), scores.shape)
    if scores[one, other] > 1:
        top, bottom, sizes = slots[one], slots[other], np.median(np.abs(a), 0)
        yield Feature(
            f"(x[{top}] / x[{bottom}] if x[{bottom}] else inf - inf)",
            f"{names[top]} / {names[bottom]}",
            partial(_quotient, top, bottom),
            slopes=_slopes((top, bottom), np.array([1, sizes[one] / sizes[other]]) / sizes[other]),
        )


def fitted_features(first: Block, second: Block, slots: Sequence[int]) -> Iterator[Feature]:
    """The log-likelihood ratio, were the noise normal, or Laplace, or of another scale on each input."""
    if min(first.size, second.size) < 10:
        return
    if len(slots := _joint(first, slots)) > MOST_FITTED:
        yield from _over_all(sorted(slots), first, second)
        yield from _cancelling(sorted(slots), first, second)
    slots, names = sorted(slots[:MOST_FITTED]), first.names
    a, b = (x[(np.abs(x) < 1e100).all(1)] for x in (first.numbers[:, slots], second.numbers[:, slots]))
    if len(slots) < 2 or min(len(a), len(b)) < 10:
        return
    yield from _steady_quotient(slots, names, a, b)
    scales = np.concatenate([a, b]).std(0) + 1e-12 * np.abs(a).max(0) + 1e-100
    covariance = np.cov((a / scales).T) + np.cov((b / scales).T) + 1e-10 * np.eye(len(slots))
    weights = np.linalg.lstsq(covariance, (a.mean(0) - b.mean(0)) / scales, rcond=1e-14)[0] / scales
    if np.abs(weights).max() > 0:
        weights /= np.abs(weights).max()
        yield _weighted([(s, float(w)) for s, w in zip(slots, weights, strict=True)], names)

    centres = np.median(a, 0), np.median(b, 0)
    widths = np.abs(a - centres[0]).mean(0) + 1e-100, np.abs(b - centres[1]).mean(0) + 1e-100
    slopes = np.sign(centres[0] - centres[1]) / (widths[0] + widths[1])
    ends = np.minimum(*centres).tolist(), np.maximum(*centres).tolist()
    if terms := [term for term in zip(slots, slopes.tolist(), *ends, strict=True) if term[1]]:
        yield Feature(
            _summed([f"{w!r} * min(max(x[{s}], {low!r}), {high!r})" for s, w, low, high in terms]),
            _listed([f"{w:.4g}·clip({names[s]}, {low:.4g}, {high:.4g})" for s, w, low, high in terms]),
            partial(_clipped, terms),
            slopes=tuple(term[:2] for term in terms),
        )
    far = list(zip(slots, (1 / widths[1] - 1 / widths[0]).tolist(), centres[0].tolist(), strict=True))
    yield Feature(
        _summed([f"{w!r} * abs(x[{s}] - {centre!r})" for s, w, centre in far]),
        _listed([f"{w:.4g}·|{names[s]} - {centre:.4g}|" for s, w, centre in far]),
        partial(_distance, far),
        slopes=tuple(term[:2] for term in far),
    )
