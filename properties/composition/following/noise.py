"""Noise: adding it, and charging for it when the sum is used.

A draw pays for one step only. `State.draws` says what has become of each, and any second use is refused.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from exactdp.properties.composition.bounds import arrays, elementwise, near, patterns, precision, spans
from exactdp.properties.composition.bounds.rows import Rows
from exactdp.properties.composition.bounds.spans import ALL, POSITIVE, UNIT, Span
from exactdp.properties.composition.bounds.tracked import (
    DATA,
    NUMERIC,
    WHOLE,
    Kind,
    Shape,
    Tracked,
    Unfollowed,
    constant,
    fixed,
    unknown,
)
from exactdp.properties.composition.cost import Family, Noise, Place, Step, plus
from exactdp.properties.composition.following.objects import (
    Draw,
    Final,
    Noisy,
    Paid,
    Reused,
    Threshold,
    Use,
    Ways,
)
from exactdp.properties.composition.following.store import Store
from exactdp.properties.composition.spots import Mark, Role, spot_of

DISCRETE = (Noise.DISCRETE_LAPLACE, Noise.DISCRETE_GAUSSIAN, Noise.GEOMETRIC)
LAPLACES = (Noise.LAPLACE, Noise.DISCRETE_LAPLACE)
_GAUSSIANS = (Noise.GAUSSIAN, Noise.DISCRETE_GAUSSIAN)
_AMPLE = 1 + 2.0**-40
_TWO_SIDED = {Noise.EXPONENTIAL: Noise.LAPLACE, Noise.GEOMETRIC: Noise.DISCRETE_LAPLACE}


@dataclass(frozen=True)
class Tactics:
    """Choices of how to follow the code. Each is sound, and which is tightest depends on the code.

    Attributes:
        cases: Whether each value of a public index is followed apart.
        eager: Whether all noise counts as published, which leaves no sparse vector, noisy max or sampling.
        below: Whether sparse vector pays for the answers below its threshold, and not for those above.
        patient: Whether long helpers on public values are followed to their end, which keeps shapes known.
        apart: Whether a loop's cases stay apart for as long as the plain values that it carries differ.
        prompt: Whether a noisy value is published before more data or noise is added to it.
        lists: Whether two lists of numbers are merged item by item, after which they must not change.
    """

    cases: bool = False
    eager: bool = False
    below: bool = False
    patient: bool = False
    apart: bool = False
    prompt: bool = False
    lists: bool = False


@dataclass
class Notes:
    """What one pass learnt.

    Attributes:
        shifts: For each threshold's line, how far an answer less its threshold can move. The charges rest on
            it, so a pass that widens it is not `settled`, and must be made again; at once if `hasty`.
        thresholds: For each threshold's line, the most that one of its thresholds has cost.
        adaptive: How many steps were of a value that depended on an earlier release.
        bulk: How many entries were computed from released values.
        draws, looped: How many calls drew, and whether the code has a loop.
        bits: The logarithm of the number of ways in which the choices and clamped counts can fall.
        wide: How many of those have a hundred outcomes or more.
        work, cut_short: How much syntax was followed, and whether that was all that was allowed.
        unfollowed: A like figure for what was run, or passed over.
        continuous: Whether a value with continuous noise was released.
        curved, tangled: Whether such a value went through a function that is not linear, and how many
            adaptive steps came after that.
        may_overflow, overflows_with_data: Whether an exponent has no fair bound; and one that the data move.
        has_cases, merged_cases, merged_lists, added_to, skipped, kept_secret: Whether to try other tactics.
    """

    shifts: dict[Place, tuple[float, float]] = field(default_factory=dict)
    thresholds: dict[Place, float] = field(default_factory=dict)
    settled: bool = True
    hasty: bool = False
    adaptive: int = 0
    bulk: int = 0
    draws: int = 0
    bits: float = 0.0
    wide: int = 0
    looped: bool = False
    work: int = 0
    cut_short: bool = False
    unfollowed: int = 0
    continuous: bool = False
    curved: bool = False
    tangled: int = 0
    may_overflow: bool = False
    overflows_with_data: bool = False
    has_cases: bool = False
    merged_cases: bool = False
    merged_lists: bool = False
    added_to: bool = False
    skipped: bool = False
    kept_secret: bool = False

    def count(self, outcomes: float, times: int = 1) -> None:
        self.bits += times * math.log2(max(outcomes, 1))
        self.wide += times * (outcomes >= 100)


@dataclass(frozen=True)
class Coin:
    """Whether the row that only input `side` has is in a sample."""

    draw: Draw
    rate: float
    side: int
    coins: Noisy  # One draw can make several, as by two comparisons.


def _is_adaptive(value: Tracked) -> bool:
    """Whether it seems to depend on an earlier release. Only the choice of a method rests on this."""
    return value.wild or not np.allclose(*value.ranges[0], rtol=1e-6, atol=1e-9)


class Noises(Store):
    def __init__(self, tactics: Tactics, notes: Notes) -> None:
        super().__init__()
        self.tactics, self.notes = tactics, notes
        self.drawn = 0
        self._covering: dict[Draw, Noisy] = {}  # the last value that each draw was added to
        self.trying = 0  # how many `try` statements are open

    def mark(self, role: Role, place: Place, detail: Any = None) -> None:
        spot = spot_of(place)
        if spot is not None and (mark := Mark(role, spot, detail)) not in self.state.marks:
            self.state.marks |= {mark}

    def _keep_secret(self, draw: Draw) -> None:
        for place in draw.places:
            self.mark(Role.SECRET, place)

    def draw(self, noise: Noise, shape: Shape, **facts: Any) -> Noisy:
        draw = Draw(self.place)
        self.state.draws[draw] = Use.FRESH
        zero = constant(0 if noise in DISCRETE else 0.0)
        zero.numpy = bool(shape)
        return Noisy(noise, zero, shape, (draw,), self.place, **facts)

    def use_of(self, draw: Draw) -> Any:
        if draw.whole is not None and self.use_of(draw.whole) is not Use.SPLIT:
            return Use.BURNT
        return self.state.draws.get(draw, Use.FRESH)

    def is_fresh(self, noisy: Noisy) -> bool:
        return all(self.use_of(draw) is Use.FRESH for draw in noisy.draws)

    def _reused(self, draw: Draw) -> Reused:
        return Reused(
            f"the noise drawn at line {draw.place[1]} is used twice; draw fresh noise for each release"
        )

    def _require_certain(self, draw: Draw) -> None:
        """A handler starts from a state that would not have paid for the noise."""
        if self.trying and self.use_of(draw) is Use.FRESH:
            raise Unfollowed("noise is first used inside `try`; add it before")

    def reveal(self, draw: Draw) -> None:
        self._require_certain(draw)
        if self.use_of(draw) not in (Use.FRESH, Use.REVEALED):
            raise self._reused(draw)
        self.state.draws[draw] = Use.REVEALED

    def _require_fresh(self, draws: tuple[Draw, ...]) -> None:
        for draw in draws:
            self._require_certain(draw)
            if self.use_of(draw) is not Use.FRESH:
                raise self._reused(draw)

    def burn(self, draws: tuple[Draw, ...], use: Any = Use.BURNT) -> None:
        for draw in draws:
            self._require_fresh((draw,))
            self.state.draws[draw] = use
            self._keep_secret(draw)
        self.notes.kept_secret |= use is Use.BURNT

    def charge(self, step: Step, value: Tracked | None = None, times: int = 1) -> None:
        """`value` is what the step protects. If it moves only with one secret coin, the step is sampled."""
        if not step.size < math.inf:
            error = Unfollowed(
                "a row's part in this value may be NaN or infinite, as by an overflow of `exp`, 0 / 0, or "
                "a released value that grows in each round; bound the exponent, the divisor or that value"
                if value is not None and value.wild
                else "nothing bounds how far the data can move this value; clip each row's part in it, "
                "with bounds that do not depend on the data"
            )
            error.place = step.place
            raise error
        coins = [] if value is None else [source for source in value.sources if source is not DATA]
        alone = value is not None and len(coins) == len(value.sources) == times == 1
        if (
            alone
            and self.use_of(coins[0].draw) is Use.FRESH
            and step.family.noise is not Noise.DISCRETE_GAUSSIAN
        ):
            self.burn((coins[0].draw,))
            if not coins[0].rate:
                return
            if coins[0].rate < 1:
                family = step.family._replace(rate=coins[0].rate, side=coins[0].side)
                step = step._replace(family=family, width=math.inf)
        else:
            for coin in coins:
                self.reveal(coin.draw)
        self._count(value)
        self.state.cost = self.state.cost.after(step, times)

    def _count(self, value: Tracked | None) -> None:
        adaptive = value is not None and _is_adaptive(value)
        self.notes.adaptive += adaptive
        self.notes.tangled += adaptive and self.notes.curved

    def _charge_part(self, step: Step, noisy: Noisy) -> None:
        """Parts of one bounded vector, each under its own noise, cost no more than all of it would.

        Gaussian steps add up by their squares, so those are paid as they come, up to the whole. Of any others
        the first pays for the whole.
        """
        centre, gaussian = noisy.centre, noisy.noise is Noise.GAUSSIAN
        fits = centre.shape == noisy.shape and step.size < math.inf and noisy.noise not in DISCRETE
        part = patterns.portion(centre, 2 if gaussian else 1) if fits else None
        if part is None:
            return self.charge(step, centre)
        key, whole = (
            (part.whole, noisy.noise, centre.sources),
            float(spans.up(part.most / np.min(noisy.scale))),
        )
        paid, sampled = self.state.paid.get(key), centre.sources != {DATA}
        if paid is None and not (gaussian and not sampled):
            if step.size * _AMPLE < whole and not (sampled and part.clipped):
                return self.charge(step, centre)
            self.charge(step._replace(size=max(step.size, whole * _AMPLE)), centre)
            self.state.paid = self.state.paid | {key: Paid(whole * _AMPLE, math.inf, part.parts)}
            return None
        paid = paid or Paid(whole * _AMPLE, 0.0, frozenset())
        if whole > paid.whole or part.parts & paid.parts:
            return self.charge(step, centre)
        left = max(spans.up(paid.whole**2) - paid.spent, 0.0)
        due = min(step.size, spans.up(math.sqrt(left)))
        spent = (paid.spent + due**2) / spans.up(1.0) if due == step.size else math.inf
        self.state.paid = self.state.paid | {key: Paid(paid.whole, spent, part.parts | paid.parts)}
        self._count(centre)
        self.state.cost = self.state.cost.after(step, due=due)
        return None

    def _step(self, noisy: Noisy) -> Step:
        centre, noise = noisy.centre, noisy.noise
        if noise not in LAPLACES + _GAUSSIANS:
            raise Unfollowed(
                f"a value with {noise.value} is released; that noise is private only under `argmax`"
            )
        if centre.uneven:
            raise Unfollowed(
                "the type of a noisy value may depend on the data; convert it with `float` first"
            )
        order = 2 if noise in _GAUSSIANS else 1
        if centre.shape != noisy.shape:
            centre = arrays.rearranged(lambda array: np.broadcast_to(array, noisy.shape), [centre])
        sensitivity = centre.norm(order)
        size = sensitivity / np.min(noisy.scale)
        if np.ndim(noisy.scale):
            each = np.broadcast_to(spans.magnitude(centre.gap) / noisy.scale, noisy.shape)
            size = min(size, spans.length(each, order))
        return Step(Family(noise), noisy.place, sensitivity, float(spans.up(size)) + spans.TINY)

    def release(self, noisy: Noisy) -> Any:
        """The value, which from now on is public."""
        core = noisy.core or noisy
        if core.parts:
            for part in core.parts:
                self.release(part)
        elif core.centre.public:
            self.state.idle += core.noise is not Noise.UNIFORM and self.is_fresh(core)
            for draw in core.draws:
                self.reveal(draw)
            drawn = frozenset(spot_of(place) for draw in core.draws for place in draw.places)
            self.mark(Role.IDLE, noisy.place, (spot_of(self.place), drawn, core.noise is Noise.UNIFORM))
        elif not all(self.use_of(draw) is core for draw in core.draws):
            step = self._step(core)
            self.notes.continuous |= core.noise not in DISCRETE
            self._require_fresh(core.draws)
            self._charge_part(step, core)
            self.burn(core.draws, core)  # Only now, since a refusal may be caught and the state kept.
            self.mark(Role.RELEASE, core.place, spot_of(self.place))
        if noisy.released is None:
            noisy.released = self._published(noisy)
            if noisy.moved is not None and noisy.noise not in DISCRETE:
                name, source, other = noisy.moved
                source.released = source.released or self._published(source)
                noisy.released.made = name, source.released, other
        return noisy.released

    def release_unused(self) -> None:
        """Pay for a last round's noisy value that nothing uses. A plain run sees it as a step."""
        spots = {mark.spot for mark in self.state.marks if mark.role is Role.RELEASE}
        for draw, use in list(self.state.draws.items()) if spots and not self.trying else ():
            noisy = self._covering.get(draw) if use is Use.FRESH else None
            if noisy is not None and spot_of(noisy.place) in spots and self.is_fresh(noisy):
                self.release(noisy)

    def _published(self, noisy: Noisy) -> Tracked | Rows:
        kind = (
            Kind.BOOL
            if noisy.rate is not None
            else noisy.centre.kind
            if noisy.noise in DISCRETE
            else Kind.FLOAT
        )
        span = UNIT if noisy.noise is Noise.UNIFORM else ALL
        if noisy.noise in _TWO_SIDED and noisy.sign > 0 and noisy.centre.public and not noisy.centre.wild:
            span = Span(noisy.centre.span.lo, math.inf)
        if noisy.places:
            if noisy.present is not None:
                raise Unfollowed("the places of a sample are followed only as an index into the data")
            return unknown(Kind.INT, None, POSITIVE, numpy=True)
        value = unknown(kind, noisy.shape, span, wild=noisy.centre.wild, numpy=noisy.centre.numpy)
        value.near = near.released(noisy.centre, float(np.min(noisy.scale, initial=1)), noisy.widest)
        return value if noisy.present is None else Rows(value, noisy.present)

    def is_open(self, value: Any) -> bool:
        """Whether it is noise that can still pay for a step."""
        if type(value) is not Noisy or self.side is not None or value.noise is Noise.UNIFORM:
            return False
        return all(
            self.use_of(draw) is Use.FRESH or type(self.use_of(draw)) is Threshold for draw in value.draws
        )

    def shifted(self, name: str, noisy: Noisy, other: Tracked, first: bool, by_numpy: bool) -> Noisy | None:
        """Noise plus, minus, times or over a value. None if the noise must be released first."""
        if other.kind not in NUMERIC or other.shape is None:
            return None
        if elementwise.broadcast((unknown(Kind.FLOAT, noisy.shape), other)) != noisy.shape:
            return None
        if precision.is_single() and noisy.centre.numpy is not False and not (other.public or other.numpy):
            return None  # NumPy may round a number of Python's to `float32` before it adds the noise.
        operands = (noisy.centre, other) if first else (other, noisy.centre)
        core = (noisy.core or noisy) if other.public else None
        if name in ("add", "subtract"):
            if noisy.noise in DISCRETE and not (other.kind in (Kind.INT, Kind.BOOL) or other.public):
                return None
            if noisy.noise in DISCRETE and not other.public and noisy.centre.kind not in WHOLE:
                return None
            centre = elementwise.apply(name, *operands, by_numpy=by_numpy)
            sign = -noisy.sign if name == "subtract" and not first else noisy.sign
            found = replace(noisy, centre=centre, sign=sign, core=core, parts=(), place=self.place)
            found.moved = (name, noisy, other) if first and other.public else None
            if not other.public:
                self._covering[noisy.draws[0]] = found
            return found
        if noisy.noise in DISCRETE or not other.public or other.wild or (name == "divide" and not first):
            return None
        factor = other.span if name == "multiply" else spans.reciprocal(other.span)
        sign = 1 if spans.every(factor.lo > 0) else -1 if spans.every(factor.hi < 0) else 0
        scale = spans.multiply(Span(noisy.scale, noisy.scale), spans.absolute(factor)).lo
        if not sign or not spans.every(scale > 1e-300):
            return None
        number = fixed(other)
        key = (
            None
            if noisy.key is None or other.shape
            else (*noisy.key, name, other if number is None else abs(number))
        )
        centre = elementwise.apply(name, *operands, by_numpy=by_numpy)
        found = replace(
            noisy, centre=centre, scale=scale, key=key, sign=sign * noisy.sign, core=core, parts=()
        )
        stretch = other.nearby.size if name == "multiply" else 1 / max(other.nearby.floor, spans.TINY)
        found.moved, found.widest = (name, noisy, other), noisy.widest * stretch
        return found

    def two_sided(self, name: str, a: Noisy, b: Noisy, by_numpy: bool) -> Noisy | None:
        """The difference of two exponential or geometric draws of one scale, which is Laplace noise."""
        opposed = (a.sign == b.sign) == (name == "subtract")
        alike = a.noise is b.noise and a.shape == b.shape and a.key is not None and a.key == b.key
        if not (opposed and alike and a.noise in _TWO_SIDED and self.is_fresh(a) and self.is_fresh(b)):
            return None
        if set(a.draws) & set(b.draws) or (
            a.noise in DISCRETE and not {a.centre.kind, b.centre.kind} <= {*WHOLE}
        ):
            return None
        centre = elementwise.apply(name, a.centre, b.centre, by_numpy=by_numpy)
        for draw in b.draws:
            draw.places = ()
        draws, noise = a.draws + b.draws, _TWO_SIDED[a.noise]
        return Noisy(noise, centre, a.shape, draws, self.place, a.scale, a.key, widest=a.widest)

    def stacked_noise(self, items: list[Any]) -> Noisy | None:
        """The array of a list of independent noisy numbers of one kind."""
        if not items or not all(
            self.is_open(item) and item.shape == () and self.is_fresh(item) for item in items
        ):
            return None
        draws, first = tuple(draw for item in items for draw in item.draws), items[0]
        if len(set(draws)) < len(draws) or any(
            (item.noise, item.sign) != (first.noise, first.sign) for item in items
        ):
            return None
        key = first.key if all(item.key == first.key for item in items) else None
        centre, scale = (
            arrays.stacked([item.centre for item in items]),
            np.array([item.scale for item in items]),
        )
        whole = Noisy(first.noise, centre, (len(items),), draws, first.place, scale, key, first.sign)
        return replace(whole, parts=tuple(items), widest=max(item.widest for item in items))

    def row_of(self, noisy: Noisy, index: int) -> Noisy | None:
        """One row of an array of bare noise, as a draw of its own."""
        draw, *others = noisy.draws
        if others or not noisy.centre.public or noisy.present is not None or noisy.places or not noisy.shape:
            return None
        if self.use_of(draw) not in (Use.FRESH, Use.SPLIT) or not -noisy.shape[0] <= index < noisy.shape[0]:
            return None
        self.state.draws[draw] = Use.SPLIT
        self.notes.kept_secret = True
        index %= noisy.shape[0]
        part = draw.parts.setdefault(index, Draw(draw.place, draw))
        self.state.draws.setdefault(part, Use.FRESH)
        centre = arrays.rearranged(lambda array: np.broadcast_to(array, noisy.shape)[index], [noisy.centre])
        scale = np.broadcast_to(noisy.scale, noisy.shape)[index] if np.ndim(noisy.scale) else noisy.scale
        row = Noisy(
            noisy.noise,
            centre,
            noisy.shape[1:],
            (part,),
            self.place,
            scale,
            noisy.key,
            noisy.sign,
            rate=noisy.rate,
            widest=noisy.widest,
        )
        return noisy.rows.setdefault(index, row)  # One object for each row, since it may be changed in place.

    def noisy_max(self, noisy: Noisy, sign: int) -> Tracked | None:
        """The place of the largest entry, or with `sign` -1 of the smallest. The entries stay secret."""
        if self.tactics.eager or len(noisy.shape) != 1 or noisy.centre.public or not self.is_fresh(noisy):
            return None
        gumbel = noisy.noise is Noise.GUMBEL and noisy.key is not None
        if not (
            noisy.noise in LAPLACES or (sign == noisy.sign and (gumbel or noisy.noise is Noise.EXPONENTIAL))
        ):
            return None
        if noisy.centre.wild and not spans.every(spans.magnitude(noisy.centre.gap) < math.inf):
            return None
        swing = patterns.swing(noisy.centre)
        size = float(spans.up((np.ceil(swing) if noisy.noise in DISCRETE else swing) / np.min(noisy.scale)))
        self.burn(noisy.draws)
        self.mark(Role.BEST, self.place)
        family = Family(Noise.CHOICE if gumbel else Noise.NOISY_MAX)
        self.charge(Step(family, self.place, swing, size, size if gumbel else math.inf), noisy.centre)
        return unknown(Kind.INT, (), Span(0.0, noisy.shape[0] - 1.0), numpy=True)

    def start_threshold(self, draw: Draw, threshold: Threshold) -> None:
        lo, hi = self.notes.shifts[threshold.place]
        family = Family(Noise.THRESHOLD, place=threshold.place)
        self.state.cost = self.state.cost.after(Step(family, threshold.place, max(hi, -lo), threshold.entry))
        self._spend(draw, replace(threshold, spent=threshold.entry))
        self._keep_secret(draw)

    def _spend(self, draw: Draw, threshold: Threshold) -> None:
        self.state.draws[draw] = threshold
        self.notes.thresholds[threshold.place] = max(
            self.notes.thresholds.get(threshold.place, 0), threshold.spent
        )

    def sparse_vector(self, name: str, a: Noisy, b: Noisy) -> Ways | None:
        """Compare a noisy answer with a noisy threshold (Lyu, Su and Li, 2017).

        Moving the threshold by the most that an answer can rise keeps every "below". An "above" is kept by
        moving that answer's own noise. So the threshold is paid for once, and after that only the hits.
        """
        if self.tactics.eager or name in ("equal", "not_equal") or a.shape or b.shape:
            return None
        if not {a.noise, b.noise} <= {*LAPLACES} or set(a.draws) & set(b.draws):
            return None
        level, answer = sorted(
            (a, b), key=lambda each: (self.is_fresh(each), not each.centre.public, each.draws[0].serial)
        )
        draw, use = level.draws[0], self.use_of(level.draws[0])
        if not self.is_fresh(answer) or len(level.draws) > 1 or level.key is None:
            return None
        if use is not Use.FRESH and (use.key, use.sign) != (level.key, level.sign):
            return None
        moved = elementwise.apply("subtract", answer.centre, level.centre)
        for source in moved.sources - {DATA}:
            self.reveal(source.draw)
        lo, hi = map(float, moved.gap)
        if not hi - lo < math.inf:
            return None
        if {a.noise, b.noise} & {*DISCRETE}:
            lo, hi = math.floor(lo), math.ceil(hi)
        place = draw.place if use is Use.FRESH else use.place
        known = self.notes.shifts.setdefault(place, (0.0, 0.0))
        # A little more than is needed, so that the rounding of a later answer calls for no further pass.
        lo, hi = (known[0] if lo >= known[0] else lo * _AMPLE), (known[1] if hi <= known[1] else hi * _AMPLE)
        self.notes.shifts[place] = lo, hi
        self.notes.settled &= (lo, hi) == known
        if self.notes.hasty and not self.notes.settled:
            raise Final("the charges so far were too low")
        self.burn(answer.draws)
        self.mark(Role.RELEASE, self.place, spot_of(self.place))
        self.notes.adaptive += not moved.public and _is_adaptive(moved)
        if use is Use.FRESH:
            entry = float(spans.up(max(hi, -lo) / level.scale))
            self.start_threshold(draw, Threshold(place, level.key, level.sign, entry, 0.0))
        missed, size = self.state.copy(), float(spans.up((hi - lo) / answer.scale, 2))
        self.state.cost = self.state.cost.after(Step(Family(Noise.HIT), self.place, hi - lo, size))
        self._spend(draw, replace(self.use_of(draw), spent=plus(self.use_of(draw).spent, size)))
        hit = (name.startswith("greater") == (answer is a)) != self.tactics.below
        centres = a.centre, b.centre
        return Ways([(self.state, _truth(hit, centres)), (missed, _truth(not hit, centres))])

    def coins(self, name: str, uniform: Noisy, limit: Any) -> Noisy:
        """`uniform < limit` or the like."""
        below = min(max(Fraction(limit), Fraction(0)), Fraction(1))
        return replace(uniform, rate=below if name.startswith("less") else 1 - below)


def _truth(value: bool, compared: tuple[Tracked, Tracked]) -> Any:
    flags, span = {each.numpy for each in compared}, Span(float(value), float(value))
    if True in flags or None not in flags:
        return np.bool_(value) if True in flags else value
    if any(each.uneven for each in compared):
        return unknown(Kind.BOOL, (), span, diff=spans.ZERO, uneven=True, sources=frozenset([DATA]))
    return unknown(Kind.BOOL, (), span)
