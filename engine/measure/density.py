"""Non-negative functions of one variable, kept as recipes that any field can evaluate.

Equal recipes are one object, so work on a subtree is shared between paths and inputs.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache, partial, reduce
from itertools import chain, count
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from flint import arb, fmpq

from exactdp.engine.measure import batch, modes, quadrature, spans, terms
from exactdp.engine.measure.curve import Curve
from exactdp.engine.measure.spans import BELOW, INF, End, Span, finite
from exactdp.engine.numbers.field import BASE, LADDER, ONE, ZERO, Field
from exactdp.engine.numbers.number import NOTHING, Number
from exactdp.engine.support import deadline

Kind = TypeVar("Kind", bound="Density")

_MUCH_CANCELLING = 40  # factors, each of which costs a bit or two when the product is multiplied out
LONG = 12  # distinct factors, from which a product that grows is no longer moved to a common centre
_MOST_AT_ONCE = 4000  # products in one quadrature
_serials = count()
_known: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()


class Intractable(Exception):
    """The integral is beyond this algebra. The message says what to write instead."""


class Density:
    """A function on the reals or, if `discrete`, the integers. It is positive on `support`, and else 0.

    A `closed` one has a Curve. Any other is known by its Taylor series and by bounds on its tails.
    """

    closed = True
    discrete = False
    log_concave = False  # said only of a noise that measures itself, and whose `shift_peak` is known
    first_field = BASE  # the least precision at which a mass is worth computing
    serial: int
    support: list[Span]

    @property
    def width(self) -> int:
        """Roughly how far a draw strays, and at least 1."""
        return 1

    @cached_property
    def reach(self) -> int:
        """How many widths a draw is taken never to stray. A law that is made of others takes their most."""
        return max((part.reach for part in _laws_in(tuple(vars(self).values()))), default=1000)

    @classmethod
    def make(cls: type[Kind], *args: Any) -> Kind:
        key = (cls, *(args if cls is Product else map(_identity, args)))
        made: Kind | None = _known.get(key)
        if made is None:
            made = _known[key] = cls(*args)
            made.serial = next(_serials)
        return made

    @cached_property
    def cache(self) -> dict[Any, Any]:
        return {}

    def curve(self, field: Field) -> Curve:
        if field not in self.cache:
            self.cache[field] = self._curve(field)
        curve: Curve = self.cache[field]
        return curve

    def _curve(self, field: Field) -> Curve:
        raise Intractable("this noise has no closed form; release it as it is")

    @cached_property
    def edges(self) -> list[fmpq]:
        """Where the formula changes."""
        if self.closed:
            with BASE.active():
                return self.curve(BASE).edges
        return spans.distinct(self._edges())

    def _edges(self) -> Iterable[End]:
        return ()

    def series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        """The Taylor series over the ball `x` of the formula that holds at `at`."""
        if self.closed:
            return terms.series(self.curve(field).at(at), x, length)
        return self._series(x, at, length, field)

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        raise Intractable("this noise has no series; release it as it is")

    def ceiling(self) -> arb:
        """At least the largest value."""
        raise Intractable("this noise has no known bound; release it as it is")

    def rough_mass(self, lo: End, hi: End, field: Field) -> arb:
        """At least the mass of [lo, hi), found without quadrature. It may be infinite."""
        return self.measure(lo, hi, field)  # type: ignore[no-any-return]

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        """The mass of [lo, hi), in `field`."""
        if self.closed:
            return self.curve(field).mass(lo, hi)
        field.require_balls()
        return quadrature.table(self, field).mass(lo, hi)

    def mass(self, lo: End = BELOW, hi: End = INF) -> Number:
        if not spans.intersection(self.support, [(lo, hi)]):
            return NOTHING
        if self.closed or self.quick:
            return Number.computed(lambda field: self.measure(lo, hi, field), first=self.first_field)
        return quadrature.certified(lambda field: self.measure(lo, hi, field))

    def known_mass(self, lo: End, hi: End) -> Number:
        """The mass, remembered, of a range that many paths confine a draw to."""
        if (key := ("mass", spans.key(lo), spans.key(hi))) not in self.cache:
            self.cache[key] = self.mass(lo, hi)
        mass: Number = self.cache[key]
        return mass

    @property
    def quick(self) -> bool:
        """Whether `measure` needs no quadrature."""
        return self.closed

    @cached_property
    def total(self) -> Number:
        return self.mass()

    def alive(self, x: fmpq) -> bool:
        return any(lo <= x < hi for lo, hi in self.support)


def _identity(arg: Any) -> Any:
    if type(arg) is fmpq or type(arg) is spans.Infinity:
        return spans.key(arg)
    if isinstance(arg, Density):
        return arg.serial
    if isinstance(arg, int):
        return arg
    if isinstance(arg, tuple):
        return tuple(map(_identity, arg))
    if isinstance(arg, Number):
        return id(arg) if arg.rational is None else spans.key(arg.rational)
    return str(arg)


def _laws_in(parts: Any) -> list[Density]:
    if type(parts) in (tuple, list):
        return [law for part in parts for law in _laws_in(part)]
    return [parts] if isinstance(parts, Density) else []


class Window(Density):
    """1 on [lo, hi)."""

    def __init__(self, lo: End, hi: End, discrete: bool) -> None:
        self.lo, self.hi, self.discrete = lo, hi, discrete
        self.support = spans.union([(lo, hi)])

    def _curve(self, field: Field) -> Curve:
        return Curve.summing([(self.lo, self.hi, {modes.CONSTANT: field.of(1)})], self.discrete, field)

    def ceiling(self) -> arb:
        return arb(1)

    def rough_mass(self, lo: End, hi: End, field: Field) -> arb:
        lo, hi = max(lo, self.lo), min(hi, self.hi)
        if lo >= hi:
            return arb(0)
        return arb(hi - lo) if finite(lo) and finite(hi) else arb.pos_inf()

    @cached_property
    def total(self) -> Number:
        return Number.of(self.hi - self.lo) if self.support else NOTHING


def window(lo: End, hi: End, discrete: bool) -> Window:
    return Window.make(spans.ceil(lo), spans.ceil(hi), True) if discrete else Window.make(lo, hi, False)


class Moved(Density):
    """x -> inner(slope·x + shift)."""

    def __init__(self, inner: Density, slope: fmpq, shift: fmpq) -> None:
        self.inner, self.slope, self.shift = inner, slope, shift
        self.closed, self.discrete, self.log_concave = inner.closed, inner.discrete, inner.log_concave
        self.support = spans.union(
            spans.preimage(*span, slope, shift, self.discrete) for span in inner.support
        )

    @property
    def width(self) -> int:
        return max(1, int((self.inner.width / abs(self.slope)).floor()))

    def _image(self, lo: End, hi: End) -> Span:
        return spans.preimage(lo, hi, 1 / self.slope, -self.shift / self.slope, self.discrete)

    def _curve(self, field: Field) -> Curve:
        return self.inner.curve(field).substitute(self.slope, self.shift)

    def _edges(self) -> Iterable[End]:
        return (
            (edge - self.shift) / self.slope + (self.discrete and self.slope < 0) * 1
            for edge in self.inner.edges
        )

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        inner = self.inner.series(x * self.slope + self.shift, at * self.slope + self.shift, length, field)
        if self.slope == 1:
            return inner
        return type(inner)([c * self.slope**i for i, c in enumerate(inner.coeffs())], prec=length)

    def ceiling(self) -> arb:
        return self.inner.ceiling()

    def rough_mass(self, lo: End, hi: End, field: Field) -> arb:
        return self.inner.rough_mass(*self._image(lo, hi), field) / abs(self.slope)

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        return self.inner.measure(*self._image(lo, hi), field) / abs(self.slope)

    @property
    def quick(self) -> bool:
        return self.inner.quick

    @cached_property
    def total(self) -> Number:
        return self.inner.total if abs(self.slope) == 1 else self.inner.total / abs(self.slope)


def moved(inner: Density, slope: fmpq, shift: fmpq) -> Density:
    if not shift and slope == ONE:
        return inner
    if isinstance(inner, Window):
        return window(*spans.preimage(inner.lo, inner.hi, slope, shift, inner.discrete), inner.discrete)
    if inner.discrete and (abs(slope) != 1 or shift.q != 1):
        raise Intractable("integer noise is scaled before it is combined; add it unscaled")
    if isinstance(inner, Moved):
        return moved(inner.inner, inner.slope * slope, inner.slope * shift + inner.shift)
    return Moved.make(inner, slope, shift)


class Product(Density):
    """The product of its factors, each raised to its count."""

    def __init__(self, factors: tuple[tuple[Density, int], ...]) -> None:
        self.factors = factors
        self.discrete = factors[0][0].discrete

    @cached_property
    def closed(self) -> bool:  # type: ignore[override]
        return all([factor.closed for factor, _ in self.factors])

    @cached_property
    def support(self) -> list[Span]:  # type: ignore[override]
        whole = [(BELOW, INF)]
        return reduce(spans.intersection, [f.support for f, _ in self.factors if f.support != whole], whole)

    @property
    def first_field(self) -> Field:  # type: ignore[override]
        return LADDER[self.closed and sum(power for _, power in self.factors) > _MUCH_CANCELLING]

    @cached_property
    def total(self) -> Number:
        return _together([self]).get(self) or self.mass()

    @property
    def width(self) -> int:
        return max(factor.width for factor, _ in self.factors)

    @cached_property
    def halves(self) -> tuple[Density, Density]:
        """Split so that products which differ in one factor share most of their parts."""
        if len(self.factors) == 1:
            ((factor, power),) = self.factors
            return _gather(((factor, power // 2),)), _gather(((factor, power - power // 2),))
        bit = 1 << ((self.factors[0][0].serial ^ self.factors[-1][0].serial).bit_length() - 1)
        cut = next(index for index, (factor, _) in enumerate(self.factors) if factor.serial & bit)
        return _gather(self.factors[:cut]), _gather(self.factors[cut:])

    def _curve(self, field: Field) -> Curve:
        return self.halves[0].curve(field).times(self.halves[1].curve(field))

    def _edges(self) -> Iterable[End]:
        return (edge for factor, _ in self.factors for edge in factor.edges)

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        left, right = self.halves
        first = left.series(x, at, length, field)
        return first * (first if right is left else right.series(x, at, length, field))

    def ceiling(self) -> arb:
        return self.halves[0].ceiling() * self.halves[1].ceiling()

    def rough_mass(self, lo: End, hi: End, field: Field) -> arb:
        if not spans.intersection(self.support, [(lo, hi)]):
            return arb(0)
        left, right = self.halves
        bounds = [
            one.rough_mass(lo, hi, field) * other.ceiling() for one, other in ((left, right), (right, left))
        ]
        return min((bound.upper() for bound in bounds if bound.is_finite()), default=arb.pos_inf())

    @cached_property
    def clipped(self) -> tuple[Density, Window] | None:
        """The two factors, if one is a window and the other measures itself quickly."""
        if len(self.factors) == 2 and all(power == 1 for _, power in self.factors):
            for (one, _), (other, _) in (self.factors, self.factors[::-1]):
                if isinstance(other, Window) and one.quick and (one.log_concave or not one.closed):
                    return one, other
        return None

    @property
    def quick(self) -> bool:
        return self.closed or self.clipped is not None

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        if self.clipped is None:
            return super().measure(lo, hi, field)
        inner, clip = self.clipped
        lo, hi = max(lo, clip.lo), min(hi, clip.hi)
        return inner.measure(lo, hi, field) if lo < hi else field.of(0)


def _gather(factors: tuple[tuple[Density, int], ...]) -> Density:
    return factors[0][0] if len(factors) == 1 and factors[0][1] == 1 else Product.make(factors)


def product(parts: Sequence[Density]) -> Density:
    """The product, in a form that does not depend on the order or on a common shift."""
    return parts[0] if len(parts) == 1 else _product(tuple(sorted(parts, key=lambda part: part.serial)))


@lru_cache(maxsize=2048)
def _product(parts: tuple[Density, ...]) -> Density:
    deadline.check()
    lo, hi, discrete = BELOW, INF, parts[0].discrete
    counts: Counter[Density] = Counter()
    for part, repeats in Counter(parts).items():
        inner, slope, shift = (
            (part.inner, part.slope, part.shift) if isinstance(part, Moved) else (part, ONE, ZERO)
        )
        pairs = (
            [(moved(f, slope, shift), n) for f, n in inner.factors]
            if isinstance(inner, Product)
            else [(part, 1)]
        )
        for factor, power in pairs:
            if isinstance(factor, Window):
                lo, hi = max(lo, factor.lo), min(hi, factor.hi)
            else:
                counts[factor] += power * repeats
    if not counts or lo >= hi:
        return window(lo, hi, discrete)
    if finite(lo) or finite(hi):
        counts[window(lo, hi, discrete)] = 1
    centre = min(
        -f.shift / f.slope if isinstance(f, Moved) else ZERO for f in counts if not isinstance(f, Window)
    )
    factors = sorted(((moved(f, ONE, centre), n) for f, n in counts.items()), key=_serial)
    return moved(_gather(tuple(factors)), ONE, -centre)


def _factors(density: Density) -> tuple[tuple[Density, int], ...]:
    if isinstance(density, Moved) and isinstance(density.inner, Product):
        placed = ((moved(f, density.slope, density.shift), n) for f, n in density.inner.factors)
        return tuple(sorted(placed, key=_serial))
    return density.factors if isinstance(density, Product) else ((density, 1),)


def extended(*parts: Density, without: Density | None = None) -> Density:
    """The product, less one factor. A long one is not moved, so a few factors are quickly changed."""
    *rest, longest = sorted(map(_factors, parts), key=len)
    factors = list(longest)
    for factor, power in chain(*rest, [(without, -1)] if without else []):
        place = bisect_left(factors, factor.serial, key=_serial)
        if place < len(factors) and factors[place][0] is factor:
            power += factors.pop(place)[1]
        if power < 0:
            raise ArithmeticError("a product is divided by what is not among its factors")
        factors[place:place] = [(factor, power)] if power else []
    if len(factors) >= LONG:
        return Product.make(tuple(factors))
    return product(_spread(factors) if without else parts)


def _spread(factors: Iterable[tuple[Density, int]]) -> tuple[Density, ...]:
    return tuple(factor for factor, power in factors for _ in range(power))


def _serial(pair: tuple[Density, int]) -> int:
    return pair[0].serial


def _multiplied_out(whole: Product, field: Field) -> Any:
    """The exact route to a total, with more bits than asked for if too many of them cancel."""
    for finer in LADDER[LADDER.index(field) : -1] if field in LADDER else ():
        with finer.active():
            ball = whole.measure(BELOW, INF, finer)
        if ball.rel_accuracy_bits() > field.bits // 2:
            return ball
    with (finest := LADDER[-1] if field in LADDER else field).active():
        return whole.measure(BELOW, INF, finest)


def _together(products: Sequence[Product]) -> dict[Product, Number]:
    """The totals that a quadrature finds sooner. They are multiplied out only to break a tie."""
    own, totals = [each for each in products if each.closed and each.support], {}
    for each, ball in zip(own, batch.masses([each.factors for each in own]) or (), strict=False):
        totals[each] = Number(ball, partial(_multiplied_out, each))
        totals[each].tight()
    return totals


def prepare_totals(densities: Iterable[Density]) -> None:
    """Work out totals that will be asked for, all at once. Those that are alike should come in a row."""
    inner = (each.inner if isinstance(each, Moved) else each for each in densities)
    fresh = {each: None for each in inner if isinstance(each, Product) and "total" not in vars(each)}
    listed = list(fresh)
    for start in range(0, len(listed), _MOST_AT_ONCE):
        for each, total in _together(listed[start : start + _MOST_AT_ONCE]).items():
            each.total = total
            del fresh[each]
    # Products that have no factor in common may have most, once each is moved to its centre.
    centred = {each: _product(_spread(each.factors)) for each in fresh if len(each.factors) >= LONG}
    if moving := {each: own for each, own in centred.items() if own is not each}:
        prepare_totals(moving.values())
        for each, own in moving.items():
            each.total = own.total


class Mixture(Density):
    """A sum with positive weights."""

    def __init__(self, parts: tuple[tuple[Number, Density], ...]) -> None:
        self.parts = parts
        self.closed = all(part.closed for _, part in parts)
        self.discrete = parts[0][1].discrete
        self.support = spans.union(span for _, part in parts for span in part.support)

    @property
    def width(self) -> int:
        return max(part.width for _, part in self.parts)

    def _curve(self, field: Field) -> Curve:
        pieces = [
            (lo, hi, {mode: coefficient * weight.at(field) for mode, coefficient in piece.items()})
            for weight, part in self.parts
            for lo, hi, piece in part.curve(field)
        ]
        return Curve.summing(pieces, self.discrete, field)

    def _edges(self) -> Iterable[End]:
        return (edge for _, part in self.parts for edge in part.edges)

    def _series(self, x: arb, at: fmpq, length: int, field: Field) -> Any:
        live = (part.series(x, at, length, field) * w.at(field) for w, part in self.parts if part.alive(at))
        return sum(live, terms.series({}, x, length))

    def ceiling(self) -> arb:
        return sum((part.ceiling() * weight.ball for weight, part in self.parts), arb(0))

    def rough_mass(self, lo: End, hi: End, field: Field) -> arb:
        return sum((part.rough_mass(lo, hi, field) * weight.ball for weight, part in self.parts), arb(0))

    def measure(self, lo: End, hi: End, field: Field) -> Any:
        if self.closed:
            return super().measure(lo, hi, field)
        return sum(
            (part.measure(lo, hi, field) * weight.at(field) for weight, part in self.parts), field.of(0)
        )

    @property
    def quick(self) -> bool:
        return all(part.quick for _, part in self.parts)


def mixture(parts: Iterable[tuple[Number, Density]]) -> tuple[Number, Density]:
    """The weighted sum, as a weight and a density. A lone density is kept as it is."""
    weights: dict[Density, list[Number]] = {}
    for weight, part in parts:
        weights.setdefault(part, []).append(weight)
    merged = tuple((Number.total(own), part) for part, own in weights.items())
    return merged[0] if len(merged) == 1 else (Number.of(1), Mixture.make(merged))
