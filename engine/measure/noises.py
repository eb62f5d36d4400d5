"""The laws of the basic noises, and the two ways to make new ones: convolving and rounding down."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from flint import arb, arb_series, fmpq

from exactdp.engine.measure import quadrature, spans
from exactdp.engine.measure.curve import Curve
from exactdp.engine.measure.density import Density, Intractable, Moved, Window, moved, window
from exactdp.engine.measure.modes import Mode
from exactdp.engine.measure.spans import BELOW, INF, End, finite
from exactdp.engine.numbers.field import BASE, ONE, ZERO, Field
from exactdp.engine.numbers.number import UNIT, Number

_MOST_SERIES = 4096  # that one convolution keeps


def erfc(x: arb) -> arb:
    """Through the ball's ends, since Arb's own bound on a far-out ball is much too wide."""
    return x.erfc() if abs(x) < 1000 else x.lower().erfc().union(x.upper().erfc())


class Noise(Density):
    """A probability law with one parameter."""

    def __init__(self, parameter: fmpq) -> None:
        self.parameter = parameter
        self.support = [(BELOW, INF)]

    @cached_property
    def total(self) -> Number:
        return UNIT

    def ceiling(self) -> arb:
        return arb(1) if self.discrete else arb(1 / self.parameter)

    @property
    def width(self) -> int:
        return max(1, int(self.parameter.floor()))

    def height(self, x: fmpq) -> arb:
        """The density at x."""
        return quadrature.coefficient(self.series(arb(x), x, 1, BASE), 0)

    def shift_peak(self, distance: fmpq) -> Number | None:
        """The supremum of density(x) / density(x - distance), where only its family's formula gives it."""
        return None


class Laplace(Noise):
    """Of this scale."""

    def _curve(self, field: Field) -> Curve:
        rate = 1 / self.parameter
        sides = [{Mode.of(0, rate): field.of(rate / 2)}, {Mode.of(0, -rate): field.of(rate / 2)}]
        return Curve([ZERO], sides, False, field)


class Exponential(Noise):
    """Of this scale."""

    def __init__(self, parameter: fmpq) -> None:
        self.parameter, self.support = parameter, [(ZERO, INF)]

    def _curve(self, field: Field) -> Curve:
        rate = 1 / self.parameter
        return Curve([ZERO], [{}, {Mode.of(0, -rate): field.of(rate)}], False, field)


class DiscreteLaplace(Noise):
    """Of this scale."""

    discrete = True

    def _curve(self, field: Field) -> Curve:
        rate = 1 / self.parameter
        peak = (1 - field.exp(-rate)) / (1 + field.exp(-rate))
        return Curve([ZERO], [{Mode.of(0, rate): peak}, {Mode.of(0, -rate): peak}], True, field)


class Geometric(Noise):
    """The trials up to the first success, of this probability."""

    discrete = True

    def __init__(self, parameter: fmpq) -> None:
        self.parameter, self.support = parameter, [(ONE, INF)]
        self.reach = int((1000 / parameter).ceil())

    def _curve(self, field: Field) -> Curve:
        failure = 1 - self.parameter
        return Curve(
            [ONE], [{}, {Mode.of(0, ZERO, failure): field.of(self.parameter / failure)}], True, field
        )


class Failures(Noise):
    """The trials before the first success, where each fails with probability base · e^rate."""

    discrete = True

    def __init__(self, base: fmpq, rate: fmpq) -> None:
        self.parameter, self.rate, self.support = base, rate, [(ZERO, INF)]
        self.reach = math.ceil(1000 / max(1 - float(base) * math.exp(min(float(rate), 700)), 1e-300))

    def _curve(self, field: Field) -> Curve:
        mode = Mode.of(0, self.rate, self.parameter)
        return Curve([ZERO], [{}, {mode: 1 - mode.growth(ONE, field)}], True, field)


class Normal(Noise):
    """Of this variance."""

    closed = False
    quick = True

    @property
    def width(self) -> int:
        return math.isqrt(super().width)

    def ceiling(self) -> arb:
        return (2 * arb.pi() * self.parameter).rsqrt()

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        variable = arb_series([x, 1], prec=length)
        return (variable * variable * arb(-1 / (2 * self.parameter))).exp() * self.ceiling()

    def _above(self, x: End) -> arb:
        return erfc(x / arb(2 * self.parameter).sqrt()) / 2 if finite(x) else arb(int(x < 0))

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        field.require_balls()
        return self._above(lo) - self._above(hi) if lo > -hi else self._above(-hi) - self._above(-lo)


class DiscreteNormal(Normal):
    """Proportional to exp(-k² / (2 · parameter))."""

    discrete = True
    quick = False
    measure = Density.measure

    def ceiling(self) -> arb:
        """One over the sum, by Poisson summation where that converges faster. The rest is in the radius."""
        wide = self.parameter >= fmpq(1, 4)
        decay = 2 * arb.pi() ** 2 * self.parameter if wide else arb(1 / (2 * self.parameter))
        total = (
            1
            + 2 * sum((-decay * k * k).exp() for k in range(1, 12))
            + arb(0, 4 * (-decay * 144).exp().upper())
        )
        return super().ceiling() / total if wide else 1 / total

    def rough_mass(self, lo: End, hi: End, field: Field) -> arb:
        if lo < 1 and hi > 0:
            return arb(1)
        # Each term of a tail is below the integral over the unit step towards 0.
        return self._above(lo - 1 if lo >= 1 else -hi) * self.ceiling() / super().ceiling()


class Gumbel(Noise):
    """Of this scale."""

    closed = False
    quick = True

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        variable = arb_series([x, 1], prec=length) * arb(-1 / self.parameter)
        return (variable - variable.exp()).exp() * self.ceiling()

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        field.require_balls()

        def below(x: End) -> arb:
            return (-arb(-x / self.parameter).exp()).exp() if finite(x) else arb(int(x > 0))

        return below(hi) - below(lo)


class Convolution(Density):
    """z -> the integral, or sum, of left(x) · right(z - x). If either is a window, it is `right`."""

    def __init__(self, left: Density, right: Density) -> None:
        self.left, self.right = left, right
        self.closed, self.discrete = left.closed and right.closed, left.discrete
        unit = int(self.discrete)
        self.support = spans.union((a + c, b + d - unit) for a, b in left.support for c, d in right.support)
        if not self.closed and (self.discrete or not isinstance(right, Window)):
            raise Intractable(
                "noise with no closed form is added to noise of another kind; use one kind for each value"
            )

    @property
    def width(self) -> int:
        return max(self.left.width, self.right.width)

    def _curve(self, field: Field) -> Curve:
        return self.left.curve(field).convolve(self.right.curve(field))

    def _edges(self) -> Iterable[End]:
        return (edge + end for edge in self.left.edges for end in self.right.edges)

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        known = self.cache.setdefault("series", {})
        if (key := quadrature.step_key(x, at, length, field)) not in known:
            if len(known) > _MOST_SERIES:
                known.clear()
            known[key] = self._expanded(x, at, length, field)
        return known[key]

    def _expanded(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        ((near, far),) = self.right.support
        slope = arb_series([], prec=length)
        for end, sign in ((near, 1), (far, -1)):
            if finite(end) and self.left.alive(at - end):
                slope += self.left.series(x - end, at - end, length, field) * sign
        # The value rises with the window's top and falls with its bottom, so the ends of x enclose it.
        start, stop = quadrature.ends(x)
        most = self.left.measure(start - far, stop - near, field)
        narrow = (stop - far, start - near)
        least = self.left.measure(*narrow, field) if narrow[0] < narrow[1] else arb(0)
        return arb_series([most.union(least), *slope.integral().coeffs()[1:length]], prec=length)

    def ceiling(self) -> arb:
        one, other = (self.left, self.right)
        return one.total.ball * other.ceiling()

    def rough_mass(self, lo: End, hi: End, field: Field) -> arb:
        if not isinstance(self.right, Window):
            return super().rough_mass(lo, hi, field) if self._integrable else arb.pos_inf()
        near, far = self.right.lo, self.right.hi
        if not (finite(near) and finite(far)):
            return arb.pos_inf()
        return self.left.rough_mass(lo - far, hi - near + int(self.discrete), field) * arb(far - near)

    @property
    def _integrable(self) -> bool:
        return all(part.rough_mass(BELOW, INF, Field(64)).is_finite() for part in (self.left, self.right))


def standard(density: Density) -> tuple[Density, fmpq, fmpq]:
    """(inner, centre, stretch): the density is that of centre + stretch · inner, times |stretch|."""
    if isinstance(density, Moved):
        return density.inner, -density.shift / density.slope, 1 / density.slope
    return density, ZERO, ONE


def convolve(left: Density, right: Density) -> tuple[fmpq, Density]:
    """The convolution, as a factor and a density. `left` must have finite mass."""
    (f, f_centre, f_stretch), (g, g_centre, g_stretch) = standard(left), standard(right)
    if type(f) is Normal and type(g) is Normal:
        variance = f.parameter * f_stretch**2 + g.parameter * g_stretch**2
        return abs(f_stretch * g_stretch), moved(Normal.make(variance), ONE, -f_centre - g_centre)
    if isinstance(left, Window) and not isinstance(right, Window) and not right.closed:
        return convolve(right, left)
    if isinstance(right, Window):
        g_centre = right.lo if finite(right.lo) else right.hi if finite(right.hi) else ZERO
    both = Convolution.make(moved(left, ONE, f_centre), moved(right, ONE, g_centre))
    return ONE, moved(both, ONE, -f_centre - g_centre)


class Strided(Density):
    """k -> inner(step·k + residue), on the integers. `inner` must be closed."""

    discrete = True

    def __init__(self, inner: Density, step: fmpq, residue: fmpq) -> None:
        self.inner, self.step, self.residue = inner, step, residue
        self.support = spans.union(spans.preimage(*span, step, residue, True) for span in inner.support)

    def _curve(self, field: Field) -> Curve:
        return self.inner.curve(field).substitute(self.step, self.residue)

    def ceiling(self) -> arb:
        return self.inner.ceiling()


class Floored(Density):
    """The law of floor(x), where x has the density `inner`."""

    discrete = True

    def __init__(self, inner: Density) -> None:
        self.inner, self.closed = inner, inner.closed
        self.cells = Convolution.make(inner, window(-ONE, ZERO, False))
        self.support = spans.union((spans.floor(lo), spans.ceil(hi)) for lo, hi in inner.support)

    @property
    def width(self) -> int:
        return self.inner.width

    def _curve(self, field: Field) -> Curve:
        parts = [
            (max(spans.ceil(lo), start), min(spans.ceil(hi), stop), piece)
            for lo, hi, piece in self.cells.curve(field)
            for start, stop in self.support
        ]
        return Curve.summing(parts, True, field)

    def _edges(self) -> Iterable[End]:
        return [*map(spans.ceil, self.cells.edges), *(end for span in self.support for end in span)]

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        return self.cells.series(x, at, length, field)

    def ceiling(self) -> arb:
        return self.inner.total.ball

    def rough_mass(self, lo: End, hi: End, field: Field) -> arb:
        return self.inner.rough_mass(spans.ceil(lo), spans.ceil(hi), field)

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        return self.inner.measure(spans.ceil(lo), spans.ceil(hi), field)

    @property
    def quick(self) -> bool:
        return self.inner.quick
