"""From the cost of the steps to a certified bound on δ at each ε.

The bound is the best of three: the sum of the ε; the conversion from zCDP (Canonne, Kamath and Steinke,
2020); and the convolution of the steps' loss distributions, which for Gaussian noise alone has a closed
form. A distribution is put on a grid by moving each loss to the points on either side of it, so that its
probabilities on both inputs are kept (Doroshenko and others, 2022). Masses are integers, rounded up.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise

import numpy as np
from flint import arb, ctx, fmpz_poly

from exactdp.engine.support import deadline
from exactdp.properties.composition.cost import Cost, Family, Noise

_BITS = 96  # of a mass
_PRECISION = 192
_NEGLIGIBLE = 1 << 26  # a tail this light, about 1e-21, is moved up or to infinity
_DEVIATIONS = 9.5  # the same for a Gaussian
_POINTS_IN_A_DEVIATION = 16
_MOST_POINTS = 30_000
_LARGEST_LOSS = 300.0
_LEAST_RATE = 1e-30  # that the precision can take from 1

Masses = Callable[[arb], tuple[arb, arb]]  # for a loss, the chance on each input of one at least as large


def _upper(value: arb) -> float:
    return math.nextafter(float(value.upper()), math.inf) if value.is_finite() else math.inf


def _normal_above(x: arb) -> arb:
    return (x / arb(2).sqrt()).erfc() / 2


@dataclass(frozen=True)
class _Grid:
    """Upper bounds on the masses at losses start, start + 1, ... spacings, and at infinity."""

    start: int
    masses: list[int]
    infinite: int

    def __mul__(self, other: _Grid) -> _Grid:
        deadline.check()
        masses = [
            -(-int(mass) >> _BITS) for mass in (fmpz_poly(self.masses) * fmpz_poly(other.masses)).coeffs()
        ]
        infinite = self.infinite * (sum(other.masses) + other.infinite) + other.infinite * sum(self.masses)
        low = min(sum(mass < _NEGLIGIBLE for mass in accumulate(masses)), len(masses) - 1)
        high = max(len(masses) - sum(mass < _NEGLIGIBLE for mass in accumulate(reversed(masses))), low + 1)
        kept = [sum(masses[: low + 1]), *masses[low + 1 : high]]
        return _Grid(self.start + other.start + low, kept, -(-infinite >> _BITS) + sum(masses[high:]))

    def __pow__(self, times: int) -> _Grid:
        if times == 1:
            return self
        half = self ** (times // 2)
        return half * half * self if times % 2 else half * half


def _gridded(above: Masses, least: float, most: float, spacing: float, smooth: bool) -> _Grid:
    """Far from 0, a `smooth` distribution is put on fewer of the points."""
    start, stop = math.floor(least / spacing) - 1, math.ceil(most / spacing) + 1
    points = [start]
    while points[-1] < stop:
        points.append(points[-1] + (max(abs(points[-1]) >> 8, 1) if smooth else 1))
    losses = [arb(spacing) * point for point in points]
    tails = [above(loss) for loss in losses]
    masses = [1 - tails[0][0]]
    for (loss, following), (lower, upper) in zip(pairwise(losses), pairwise(tails), strict=True):
        p, q = lower[0] - upper[0], lower[1] - upper[1]
        raised = (p - q * loss.exp()) / -(loss - following).expm1()
        masses[-1] += p - raised
        masses.append(raised)
    *whole, infinite = (
        int((mass * 2**_BITS).upper().ceil().unique_fmpz()) for mass in (*masses, tails[-1][0])
    )
    placed = dict(zip(points, whole, strict=True))
    return _Grid(start, [max(placed.get(point, 0), 0) for point in range(start, points[-1] + 1)], infinite)


def _bounded(family: Family, size: float) -> Masses:
    """Laplace noise, or the randomized response that dominates every ε-private step."""

    def above(loss: arb) -> tuple[arb, arb]:
        if loss > size or loss <= -size:
            return (arb(0), arb(0)) if loss > size else (arb(1), arb(1))
        if family.noise is Noise.LAPLACE:
            return 1 - ((loss - size) / 2).exp() / 2, ((-loss - size) / 2).exp() / 2
        return 1 / (1 + (-arb(size)).exp()), 1 / (1 + arb(size).exp())

    return above


def _sampled(rate: float, mu: float, with_row: bool) -> Masses:
    """(1 - q) N(0, 1) + q N(μ, 1) against N(0, 1) if `with_row`, and otherwise the other way round."""
    rate = max(rate, _LEAST_RATE)  # A larger sample can only leak more.

    def beyond(loss: arb) -> tuple[arb, arb]:
        excess = loss.exp() - (1 - arb(rate))
        if excess < 0:
            return arb(1), arb(1)
        x = (excess / rate).log() / mu + arb(mu) / 2
        plain = _normal_above(x)
        return (1 - arb(rate)) * plain + rate * _normal_above(x - mu), plain

    def reverse(loss: arb) -> tuple[arb, arb]:
        mixed, plain = beyond(-loss)
        return 1 - plain, 1 - mixed

    return beyond if with_row else reverse


def _reach(family: Family, size: float, with_row: bool) -> tuple[float, float]:
    """The losses outside which a step has next to no mass."""
    if family.noise is not Noise.GAUSSIAN:
        return -size, size
    rate, far = family.rate, min(size * (_DEVIATIONS + size / 2), _LARGEST_LOSS)
    least, most = (math.log(1 - rate + rate * math.exp(end)) for end in (-far, far))
    return (least, most) if with_row else (-most, -least)


class Accountant:
    """Bounds for one pair, in both orders."""

    def __init__(self, cost: Cost) -> None:
        self.cost = cost
        self._epsilons: dict[float, float] = {}

    def _steps(self) -> Iterator[tuple[Family, float, int]]:
        for family, slots in self.cost.slots.items():
            yield from ((family, size, times) for size, times in slots.items())
        if self.cost.mu_squared:
            yield Family(Noise.GAUSSIAN), _upper(arb(self.cost.mu_squared).sqrt()), 1

    @cached_property
    def _curves(self) -> list[tuple[np.ndarray, np.ndarray, float]]:
        """For each order: the losses, their masses and the mass at infinity. Empty if there is none."""
        steps = list(self._steps())
        if any(
            family.noise is Noise.DISCRETE_GAUSSIAN or size > _LARGEST_LOSS / 20 for family, size, _ in steps
        ):
            return []
        count = sum(times for _, _, times in steps)
        deviation = math.sqrt(sum(times * (family.rate * size) ** 2 for family, size, times in steps))
        widest = max(np.ptp(_reach(family, size, True)) for family, size, _ in steps)
        fine = deviation / max(math.sqrt(count) * _POINTS_IN_A_DEVIATION, 256)
        spacing = 2.0 ** math.floor(math.log2(max(fine, (widest + 20 * deviation) / _MOST_POINTS, 1e-9)))
        curves = []
        for first in (0, 1) if any(family.rate < 1 for family, _, _ in steps) else (0,):
            grids = []
            for family, size, times in steps:
                deadline.check()
                with_row, size = family.side == first, max(size, spacing / 1024)
                gaussian = family.noise is Noise.GAUSSIAN
                above = _sampled(family.rate, size, with_row) if gaussian else _bounded(family, size)
                grids.append(_gridded(above, *_reach(family, size, with_row), spacing, gaussian) ** times)
            whole = reduce(_Grid.__mul__, sorted(grids, key=lambda grid: len(grid.masses)))
            losses = (whole.start + np.arange(len(whole.masses))) * spacing
            curves.append(
                (losses, np.array([mass / 2**_BITS for mass in whole.masses]), whole.infinite / 2**_BITS)
            )
        return curves

    def _by_convolution(self, epsilon: float) -> float:
        if not self.cost.slots:
            mu = arb(self.cost.mu_squared).sqrt()
            x = epsilon / mu
            return _upper(_normal_above(x - mu / 2) - arb(epsilon).exp() * _normal_above(x + mu / 2))
        found = [
            infinite + float(masses @ -np.expm1(np.minimum(epsilon - losses, 0)))
            for losses, masses, infinite in self._curves
        ]
        # The terms are positive, and there are far fewer than a million.
        return max(found, default=1.0) * (1 + 1e-9)

    def _by_concentration(self, epsilon: float) -> float:
        rho, low, high = self.cost.rho, 1.0, (epsilon + 1) / (2 * self.cost.rho) + 2
        if not high < 1e300:
            return 1.0
        for _ in range(80):
            order = max(math.sqrt(low * high), 1 + 1e-9)
            rising = (2 * order - 1) * rho - epsilon + math.log1p(-1 / order) > 0
            low, high = (low, order) if rising else (order, high)
        alpha = arb(order)
        return _upper(
            ((alpha - 1) * (alpha * rho - epsilon) + alpha * (1 - 1 / alpha).log()).exp() / (alpha - 1)
        )

    def delta(self, epsilon: float) -> float:
        if epsilon >= self.cost.epsilon:
            return min(self.cost.delta, 1.0)
        if not self.cost.rho < math.inf:
            return 1.0
        with ctx.workprec(_PRECISION):
            found = min(self._by_convolution(epsilon), self._by_concentration(epsilon))
        return min(math.nextafter(found + self.cost.delta, math.inf), 1.0)

    def epsilon(self, delta: float) -> float:
        if delta not in self._epsilons:
            self._epsilons[delta] = self._least_epsilon(delta)
        return self._epsilons[delta]

    def _least_epsilon(self, delta: float) -> float:
        if delta <= self.cost.delta:
            return self.cost.epsilon if delta == self.cost.delta else math.inf
        low, high = 0.0, min(self.cost.epsilon, 1.0)
        while self.delta(high) > delta:
            if high > 1e12:
                return self.cost.epsilon
            low, high = high, min(2 * high, self.cost.epsilon)
        while high - low > 1e-11 * high and high > 1e-12:
            middle = (low + high) / 2
            low, high = (low, middle) if self.delta(middle) <= delta else (middle, high)
        return high

    @property
    def rho(self) -> float:
        return math.inf if self.cost.delta else self.cost.rho
