"""More noises, among them families that hold the sums of their members, so that many draws cost as one."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from math import comb, factorial, isqrt
from typing import Any

from flint import arb, arb_series, fmpq

from exactdp.engine.measure import noises
from exactdp.engine.measure.curve import Curve
from exactdp.engine.measure.density import Density, Intractable, moved
from exactdp.engine.measure.modes import Mode
from exactdp.engine.measure.noises import Exponential, Geometric, Laplace, Noise, standard
from exactdp.engine.measure.spans import BELOW, INF, End, finite
from exactdp.engine.numbers.field import ONE, ZERO, Field, midpoint, to_rational
from exactdp.engine.numbers.number import Number

_MOST_PARTIES = 10**6
_MOST_GEOMETRICS = 32
_SHARES = (
    "shares of gamma or negative binomial noise are followed only if their shapes add up to whole numbers"
)


def share(shape: float) -> fmpq:
    """A shape as the simple fraction that it is the float of, so that n shares of 1 / n make 1."""
    simple = Fraction(shape).limit_denominator(_MOST_PARTIES)
    return to_rational(simple if float(simple) == shape else shape)


class Logistic(Noise):
    """Of this scale."""

    closed = False
    quick = log_concave = True

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        # The density is even, and this form of it stays sharp in the tail where x lies.
        small = (arb_series([x, 1], prec=length) * arb((-1 if x.mid() > 0 else 1) / self.parameter)).exp()
        bottom = (1 + small) * (1 + small)
        if not bottom.coeffs()[0] > 0:
            return arb_series([arb.nan()] * length, prec=length)
        return small / bottom * arb(1 / self.parameter)

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        field.require_balls()

        def above(x: End) -> arb:
            return 1 / (1 + arb(x / self.parameter).exp()) if finite(x) else arb(int(x < 0))

        return above(lo) - above(hi) if lo > -hi else above(-hi) - above(-lo)

    def shift_peak(self, distance: fmpq) -> Number | None:
        """The logarithm's slope tends to 1 / scale in each tail, and never passes it."""
        return Number.of(abs(distance) / self.parameter).exp()


class Cauchy(Noise):
    """Of this scale."""

    closed = False
    quick = True
    reach = 2**40

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        square = x.abs_lower() ** 2, x.abs_upper() ** 2
        bottom = arb_series([square[0].union(square[1]) + self.parameter**2, 2 * x, 1], prec=length)
        if not bottom.coeffs()[0] > 0:
            return arb_series([arb.nan()] * length, prec=length)
        return (arb(self.parameter) / arb.pi()) / bottom

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        field.require_balls()

        def above(x: End) -> arb:
            return arb.atan2(arb(self.parameter), arb(x)) / arb.pi() if finite(x) else arb(int(x < 0))

        return above(lo) - above(hi) if lo > -hi else above(-hi) - above(-lo)

    def shift_peak(self, distance: fmpq) -> Number | None:
        """The larger root of r + 1/r = 2 + (distance / scale)², at which p - r·q has a double zero."""
        half = abs(distance) / self.parameter / 2

        def peak(field: Field) -> arb:
            field.require_balls()
            return (half + arb(half**2 + 1).sqrt()) ** 2

        return Number.computed(peak)


class Skellam(Noise):
    """A Poisson draw of mean `up`, less one of mean `down`. Either mean may be 0."""

    closed = False
    discrete = True

    def __init__(self, up: fmpq, down: fmpq) -> None:
        self.up, self.down = up, down
        self.support = [(BELOW if down else ZERO, INF if up else ONE)]

    @property
    def width(self) -> int:
        return max(1, isqrt(int((self.up + self.down).floor())))

    def _edges(self) -> Iterable[End]:
        return self.support[0]

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        """Known at the integers only."""
        if not x.is_integer():
            return arb_series([arb.nan()] * length, prec=length)
        k = int(midpoint(x))
        if (k, field.bits) not in self.cache:
            # The series of the Bessel function, with the Poisson term taken out of it.
            mean, size = self.up if k >= 0 else self.down, abs(k)
            rest = arb(self.up * self.down).hypgeom_0f1(size + 1, regularized=True)
            self.cache[k, field.bits] = (-arb(self.up + self.down)).exp() * arb(mean) ** size * rest
        return arb_series([self.cache[k, field.bits], *[arb.nan()] * (length - 1)], prec=length)

    def rough_mass(self, lo: End, hi: End, field: Field) -> arb:
        """By Chernoff's bound on the tail that holds the span."""
        mean = self.up - self.down
        if lo <= mean and mean <= hi - 1:
            return arb(1)
        k, up, down = (lo, self.up, self.down) if lo > mean else (1 - hi, self.down, self.up)
        if not up:
            return (
                arb(0) if k > 0 else (-arb(down)).exp() if not k else _chernoff(k, up, down, arb(down / -k))
            )
        return _chernoff(k, up, down, ((k + arb(k * k + 4 * up * down).sqrt()) / (2 * up)).mid().max(arb(1)))


def _chernoff(k: fmpq, up: fmpq, down: fmpq, base: arb) -> arb:
    """At least the probability of k or more, for any base from 1 up."""
    return (up * (base - 1) + down * (1 / base - 1) - k * base.log()).exp()


class Gammas(Noise):
    """A gamma draw of shape `up`, less one of shape `down`, both of one scale. Laplace noise is (1, 1)."""

    def __init__(self, scale: fmpq, up: fmpq, down: fmpq) -> None:
        self.parameter, self.up, self.down = scale, up, down
        self.closed = up.q == down.q == 1
        self.log_concave = self.closed and up >= 1 and down >= 1
        self.support = [(BELOW if down else ZERO, INF if up else ZERO)]

    def _curve(self, field: Field) -> Curve:
        if not self.closed:
            raise Intractable(_SHARES)

        def side(weights: dict[int, fmpq], rate: fmpq) -> dict[Mode, Any]:
            return {
                Mode.of(j, -rate): field.of(weight * abs(rate) * rate**j / factorial(j))
                for j, weight in weights.items()
            }

        (left, right), rate = self._weights, 1 / self.parameter
        return Curve([ZERO], [side(left, -rate), side(right, rate)], False, field)

    @cached_property
    def _weights(self) -> list[dict[int, fmpq]]:
        """On each side of 0, the share of the gamma law of shape j + 1, by partial fractions."""

        def side(own: int, other: int) -> dict[int, fmpq]:
            if not other:
                return {own - 1: ONE}
            last = own + other - 1
            return {j: fmpq(comb(last - 1 - j, other - 1), 2 ** (last - j)) for j in range(own)}

        return [side(int(self.down), int(self.up)), side(int(self.up), int(self.down))]

    def _tail(self, side: int, x: End, field: Field) -> Any:
        """The mass further than x from 0 on that side. The k-th Poisson term counts for each j from k."""
        weights, total, later = self._weights[side > 0], field.of(0), ZERO
        if not (weights and finite(x)):
            return total
        for k in range(max(weights), -1, -1):
            later += weights.get(k, ZERO)
            total = total * (x / self.parameter / (k + 1)) + later
        return total * field.exp(-x / self.parameter)

    def height(self, x: fmpq) -> arb:
        weights, size, total = self._weights[x >= 0], arb(abs(x) / self.parameter), arb(0)
        for j in range(max(weights, default=-1), -1, -1):
            total = total * size / (j + 1) + weights.get(j, ZERO)
        return total * (-size).exp() / self.parameter

    def _edges(self) -> Iterable[End]:
        return [ZERO]

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        raise Intractable(_SHARES)

    def ceiling(self) -> arb:
        return super().ceiling() if max(self.up, self.down) >= 1 else arb.pos_inf()

    @property
    def quick(self) -> bool:
        return self.closed or not (self.up and self.down)

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        if self.closed:
            halves = ((1, max(lo, ZERO), hi), (-1, max(-hi, ZERO), -lo))
            masses = (self._tail(s, a, field) - self._tail(s, b, field) for s, a, b in halves if a < b)
            return sum(masses, field.of(0))
        if self.up and self.down:
            raise Intractable(_SHARES)
        field.require_balls()

        def above(x: End) -> arb:
            if not finite(x) or x <= 0:
                return arb(int(x <= 0))
            return arb(x / self.parameter).gamma_upper(arb(self.up + self.down), regularized=1)

        return above(lo) - above(hi) if self.up else above(-hi) - above(-lo)

    def shift_peak(self, distance: fmpq) -> Number | None:
        """A sum of log-concave draws is log-concave, so the ratio is largest far out in a tail."""
        return Number.of(abs(distance) / self.parameter).exp() if self.log_concave else None


def gammas(scale: fmpq, up: fmpq, down: fmpq = ZERO) -> Density:
    if up == 1 and down in (0, 1):
        return (Laplace if down else Exponential).make(scale)
    return Gammas.make(scale, up, down)


class Polyas(Noise):
    """A negative binomial draw of shape `up`, less one of shape `down`, both with one chance of success."""

    discrete = True

    def __init__(self, chance: fmpq, up: fmpq, down: fmpq) -> None:
        self.parameter, self.up, self.down = chance, up, down
        self.reach = int((1000 / chance).ceil())
        self.closed = up.q == down.q == 1
        self.support = [(BELOW if down else ZERO, INF if up else ONE)]

    @cached_property
    def _geometrics(self) -> Density:
        if not self.closed or self.up + self.down > _MOST_GEOMETRICS:
            raise Intractable(f"{_SHARES}, of {_MOST_GEOMETRICS} at most")
        parts = [moved(Geometric.make(self.parameter), sign * ONE, ONE) for sign in (1, -1)]
        total, *rest = [parts[0]] * int(self.up) + [parts[1]] * int(self.down)
        for part in rest:
            total = noises.convolve(total, part)[1]
        return total

    def _curve(self, field: Field) -> Curve:
        return self._geometrics.curve(field)

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        raise Intractable(_SHARES)

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        return self.curve(field).mass(lo, hi)


def _member(density: Density) -> tuple[Any, fmpq, fmpq, fmpq] | None:
    """(family, parameter, up, down), in which a sum adds the last two. The centre is left aside."""
    inner, _, stretch = standard(density)
    size = abs(stretch)
    if type(inner) is Laplace or type(inner) is Exponential:
        found = gammas, inner.parameter * size, ONE, fmpq(type(inner) is Laplace)
    elif type(inner) is Gammas:
        found = gammas, inner.parameter * size, inner.up, inner.down
    elif type(inner) is Polyas:
        found = Polyas.make, inner.parameter, inner.up, inner.down  # type: ignore[assignment]
    elif type(inner) is Skellam:
        found = _skellam, ZERO, inner.up, inner.down  # type: ignore[assignment]
    elif type(inner) is Cauchy:
        found = _cauchy, ZERO, inner.parameter * size, ZERO  # type: ignore[assignment]
    else:
        return None
    family, parameter, up, down = found
    return (family, parameter, up, down) if stretch > 0 else (family, parameter, down, up)


def _skellam(parameter: fmpq, up: fmpq, down: fmpq) -> Density:
    return Skellam.make(up, down)


def _cauchy(parameter: fmpq, up: fmpq, down: fmpq) -> Density:
    return Cauchy.make(up + down)


def convolve(left: Density, right: Density) -> tuple[fmpq, Density]:
    """As `noises.convolve`, but within a family where both belong to one."""
    one, other = _member(left), _member(right)
    if one is None or other is None or one[:2] != other[:2]:
        return noises.convolve(left, right)
    (_, f_centre, f_stretch), (_, g_centre, g_stretch) = standard(left), standard(right)
    total = one[0](one[1], one[2] + other[2], one[3] + other[3])
    return abs(f_stretch * g_stretch), moved(total, ONE, -f_centre - g_centre)
