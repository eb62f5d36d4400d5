"""The methods of a generator, and the exact draws, as the follower sees them."""

from __future__ import annotations

import inspect
import math
import operator
import random
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np
from flint import arb, fmpq
from numpy.random import PCG64, Generator, RandomState

from exactdp.engine import draws
from exactdp.engine.capture.models import untouched
from exactdp.engine.capture.numpy_random import StandInGenerator, StandInState
from exactdp.engine.capture.shared import Routed
from exactdp.engine.symbolic.run import active
from exactdp.properties.composition.bounds import elementwise, patterns, spans
from exactdp.properties.composition.bounds.spans import POSITIVE, Span
from exactdp.properties.composition.bounds.tracked import (
    NUMERIC,
    WHOLE,
    Kind,
    NoRule,
    Shape,
    Tracked,
    Unfollowed,
    among,
    fixed,
    unknown,
)
from exactdp.properties.composition.bounds.weights import require_in_range
from exactdp.properties.composition.cost import Family, Noise, Step
from exactdp.properties.composition.following.containers import Containers
from exactdp.properties.composition.following.natives import Native
from exactdp.properties.composition.following.objects import Diverged, Noisy, Pair, Ways, identical, serials
from exactdp.properties.composition.following.store import Divided, NotPlain
from exactdp.properties.composition.following.vetting import DRAWS
from exactdp.properties.composition.spots import Role

_TAKEN_OVER = (StandInGenerator, StandInState, Routed, random.Random, random.SystemRandom)
_FEW = 8  # while a law is listed, a uniform integer with more outcomes than this is kept as a range
_MOST_OUTCOMES, _MOST_VALUES = 20_000, 10**7
_MOST_CASES, _MOST_IN_ALL = 80, 2000
_LOCATED = {"laplace": Noise.LAPLACE, "normal": Noise.GAUSSIAN, "gumbel": Noise.GUMBEL}


def ball(value: Any) -> arb:
    exact = Fraction(value.item() if isinstance(value, np.generic) else value)
    return arb(fmpq(exact.numerator, exact.denominator))


def call_rule(rule: Callable[..., Any], args: list[Any], named: dict[str, Any], name: str) -> Any:
    try:
        inspect.signature(rule).bind(*args, **named)
    except TypeError:
        raise NoRule(f"`{name}` is not followed with these arguments") from None
    return rule(*args, **named)


class Draws(Containers):
    def require_secret(self, generator: Any) -> None:
        generator = self.look(generator)
        secret = type(generator) in _TAKEN_OVER and active().seeded_generators.get(id(generator)) is None
        self.notes.draws += 1
        if not secret:
            raise Unfollowed("noise comes from a generator whose seed is not secret; draw from `rng`")
        if self.side is not None and not self.listing:
            raise Diverged("the data decide whether a draw is made")

    def generate(self, generator: Any, name: str, args: list[Any], named: dict[str, Any]) -> Any:
        if name not in DRAWS:
            raise Unfollowed(
                f"a generator's `{name}` is not followed; use Laplace or Gaussian noise, coins or `choice`"
            )
        self.require_secret(generator)
        if not self.listing:
            self.may_raise()
        standard = isinstance(self.look(generator), random.Random)
        rule = getattr(self, f"_{'standard' if standard else 'numpy'}_{name}", None)
        try:
            if name in _LOCATED:
                return call_rule(
                    lambda loc=0.0, scale=1.0, size=None: self.located(_LOCATED[name], loc, scale, size),
                    args,
                    named,
                    name,
                )
            if rule is None:
                raise NoRule(f"the data reach a parameter of `{name}`, for which there is no rule")
            found = call_rule(rule, args, named, name)
            if self.listing:
                self._require_real(generator, name, (args, named), found)
            return found
        except NoRule as trouble:
            return self.publicly(
                Native(name), args, named, trouble, writes=name == "shuffle" or "out" in named
            )

    def _require_real(self, generator: Any, name: str, given: Any, listed: Any) -> None:
        """A real generator must take the arguments, and give one of the outcomes that are listed."""
        (args, named), own = self.setting(given), self.look(generator)
        if name == "random" and not args and not named:
            return

        def drawn() -> Any:
            real: Any = random.Random(0) if isinstance(own, random.Random) else Generator(PCG64(0))
            real = RandomState(0) if isinstance(own, RandomState) else real
            return getattr(real, name)(*args, **named)

        found = self.shallowly(untouched, drawn)
        if type(listed) is Ways and not any(identical(found, self.plain(each)) for _, each in listed.ways):
            raise Unfollowed(f"`{name}` is not followed with these arguments")

    def _shape(self, size: Any) -> Shape:
        try:
            found = self.plain(size)
        except Divided:
            raise Unfollowed("the data decide how much noise is drawn") from None
        except NotPlain:
            raise NoRule("the size of a draw depends on the data or on a release") from None
        try:
            shape = () if found is None else np.broadcast_shapes(found)
        except (TypeError, ValueError) as error:
            self.throw(error, native=True)
        if found is not None and not shape:
            raise NoRule("`size=()` gives an array of no dimensions; leave the size out")
        if math.prod(shape) > _MOST_VALUES:
            raise Unfollowed(f"one draw has more than {_MOST_VALUES:,} values")
        return shape

    def _public(self, value: Any, what: str) -> Tracked:
        found = self.tracked(value)
        if not found.public:
            raise Unfollowed(f"the data reach {what}; use one that does not depend on them")
        return found

    def located(self, noise: Noise, loc: Any, scale: Any, size: Any) -> Any:
        if self.listing:
            raise Unfollowed("continuous noise cannot be listed")
        width, centre = self._public(scale, "the scale of the noise"), self.tracked(loc)
        shape = self._shape(size) if size is not None else elementwise.broadcast((width, centre))
        if shape is None:
            centre.known_shape(), width.known_shape()
        assert shape is not None
        centre = elementwise.converted(centre, Kind.FLOAT, bool(shape), False)
        if width.kind not in NUMERIC or not spans.every(width.span.lo > 0):
            raise NoRule("the scale of the noise is not known to be above 0; bound it from below")
        width = replace(width, numpy=False) if not shape else width
        noisy = self.shifted("multiply", self.draw(noise, shape), width, True, False)
        found = noisy and self.shifted("add", noisy, centre, True, False)
        if found is None:
            raise NoRule("the centre or the scale of the noise does not fit its size")
        found.core = None
        return found

    def _numpy_standard_normal(self, size: Any = None) -> Any:
        return self.located(Noise.GAUSSIAN, 0.0, 1.0, size)

    def _numpy_randn(self, *shape: Any) -> Any:
        return self._numpy_standard_normal(shape or None)

    def _standard_gauss(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        for each in (mu, sigma):
            if not all(self.each_side(self.is_array, each)) or self.tracked(each).shape != ():
                raise NoRule("`random.gauss` adds one draw to every entry of an array; use `rng.normal`")
        return self.located(Noise.GAUSSIAN, mu, sigma, None)

    _standard_normalvariate = _standard_gauss

    def _numpy_exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self.located(Noise.EXPONENTIAL, 0.0, scale, size)

    def _numpy_standard_exponential(self, size: Any = None) -> Any:
        return self._numpy_exponential(1.0, size)

    def _standard_expovariate(self, lambd: Any = 1.0) -> Any:
        return self._numpy_exponential(self.operate("divide", 1, Fraction(self.setting(lambd))))

    def _numpy_geometric(self, p: Any, size: Any = None) -> Any:
        chance = fixed(self._public(p, "the scale of the noise"))
        if self.listing or chance is None or np.ndim(chance) or not 0 < chance < 1:
            raise NoRule("`geometric` is followed only for one fixed chance")
        scale = 1 / spans.up(-math.log1p(-float(chance)), 2)
        return self.draw(Noise.GEOMETRIC, self._shape(size), scale=scale, key=(float(chance),), widest=scale)

    def _numpy_random(self, size: Any = None) -> Any:
        self.drawn += 1
        if type(self.look(size)) is Pair or (
            type(size) is tuple and len(size) == 1 and type(size[0]) is Pair
        ):
            first, second = self.each_side(self._shape, size)
            if len(first) != 1 or len(second) != 1 or first == second:
                raise Unfollowed("the data decide how much noise is drawn")
            rows = self.alignment((first[0], second[0]))
            self.mark(Role.SAMPLE, self.place, (rows.start, rows.lengths))
            return self.draw(Noise.UNIFORM, max(first, second), present=rows.present)
        return self.draw(Noise.UNIFORM, self._shape(size))

    _numpy_random_sample = _numpy_random

    def _standard_random(self) -> Any:
        return self._numpy_random()

    def _numpy_rand(self, *shape: Any) -> Any:
        return self._numpy_random(shape or None)

    def _numpy_uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        ends = [self._public(end, "the ends of a uniform draw") for end in (low, high)]
        if all(end.shape == () for end in ends) and [fixed(end) for end in ends] == [0, 1]:
            return self._numpy_random(size)
        shape = self._shape(size) if size is not None else elementwise.broadcast(tuple(ends))
        span = spans.hull(*(spans.overall(end.span) for end in ends))
        wild, found = any(end.wild for end in ends), among(ends)._replace(floor=0.0)
        return self._free(unknown(Kind.FLOAT, shape, span, wild=wild, numpy=None, near=found))

    def _standard_uniform(self, a: Any, b: Any) -> Any:
        return self._numpy_uniform(a, b)

    def _free(self, value: Tracked) -> Tracked:
        """A draw that does not depend on the data, which costs nothing to publish."""
        if self.listing:
            raise Unfollowed("this draw cannot be listed")
        self.drawn += 1
        return value

    def by_cases(self, runs: list[tuple[Any, int]]) -> Ways | None:
        """Each outcome apart, if they are few. A run is a value, and how many there are from it on."""
        count = sum(width for _, width in runs)
        if count > _MOST_CASES or count * math.prod(each[2] for each in self.state.cases) > _MOST_IN_ALL:
            return None
        self.notes.has_cases = True
        if not self.tactics.cases:
            return None
        values = [value + i if i else value for value, width in runs for i in range(width)]
        ways, when = [(self.state.copy(), value) for value in values], next(serials)
        for which, (state, _) in enumerate(ways):
            state.cases += ((when, which, count),)
        return Ways(ways)

    def toss(self, outcomes: list[tuple[Any, arb]]) -> Ways:
        """While a law is listed: each outcome, by its weight."""
        if len(outcomes) > _MOST_OUTCOMES:
            raise Unfollowed("a draw has too many outcomes to list")
        whole, when, ways = sum((weight for _, weight in outcomes), arb(0)), next(serials), []
        for which, (value, weight) in enumerate(outcomes):
            if not weight.is_zero():
                state = self.state.copy()
                state.chance, state.cases = state.chance * weight / whole, (*state.cases, (when, which, 1))
                ways.append((state, value))
        return Ways(ways)

    def tossed(self, coins: Noisy) -> Ways:
        assert coins.rate is not None
        self.burn(coins.draws)
        kind: Any = np.bool_ if coins.centre.numpy else bool
        found = self.toss([(kind(True), ball(coins.rate)), (kind(False), ball(1 - coins.rate))])
        for state, value in found.ways:
            state.facts = {**state.facts, id(coins): (coins, value)}
        return found

    def _integer(self, low: Any, high: Any, size: Any, numpy: bool, closed: bool = False) -> Any:
        if self.listing and size is None:
            start, stop = int(self.setting(low)), int(self.setting(high)) + closed
            if stop <= start:
                raise Unfollowed("a draw has no outcomes")
            if stop - start <= _FEW:
                return self.toss([(np.int64(each) if numpy else each, arb(1)) for each in range(start, stop)])
            return unknown(Kind.INT, (), numpy=numpy, made=("runs", [(start, stop, 1 / arb(stop - start))]))
        ends = [self._public(end, "the range of a draw") for end in (low, high)]
        if any(end.shape != () or end.kind not in WHOLE for end in ends):
            raise NoRule("the data reach the range of a draw")
        span = Span(ends[0].span.lo, ends[1].span.hi - (not closed))
        return self._free(
            unknown(Kind.INT, self._shape(size), span, numpy=True if size is not None else numpy or None)
        )

    def _numpy_integers(self, low: Any, high: Any = None, size: Any = None, *, endpoint: Any = False) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return self._integer(low, high, size, True, bool(self.setting(endpoint)))

    def _numpy_randint(self, low: Any, high: Any = None, size: Any = None) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return self._integer(low, high, size, False)

    def _standard_randint(self, a: Any, b: Any) -> Any:
        return self._integer(a, b, None, False, True)

    def _standard_randrange(self, start: Any, stop: Any = None) -> Any:
        return self._numpy_randint(start, stop)

    def _numpy_permutation(self, x: Any) -> Any:
        count = self.setting(x)
        if type(count) is not int:
            raise NoRule("the data are shuffled; draw a permutation of a fixed number instead")
        return self._free(unknown(Kind.INT, (count,), Span(0.0, count - 1.0), numpy=True))

    def _numpy_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        trials, chance = self.setting(n), self.tracked(p)
        single = (
            type(trials) is int and trials == 1 and not chance.wild and spans.covers(spans.UNIT, chance.span)
        )
        if self.listing and single and size is None and chance.shape == () and fixed(chance) is not None:
            return self.toss([(0, 1 - ball(fixed(chance))), (1, ball(fixed(chance)))])
        shape = self._shape(size) if size is not None else chance.known_shape()
        if type(trials) is not int:
            raise NoRule("the data reach a parameter of `binomial`")
        result = self._free(unknown(Kind.INT, shape, Span(0.0, float(trials)), numpy=bool(shape)))
        if chance.public:
            return result
        if not single or chance.made[0] != "paired" or chance.shape not in ((), shape):
            raise NoRule("the data reach a parameter of `binomial`")
        chances = [np.broadcast_to(np.asarray(each, float), shape) for each in chance.made[1:]]
        return self.biased(self.draw(Noise.UNIFORM, shape), chances, result)

    def _choose(
        self, width: float, weights: Tracked, sensitivity: float, times: int, sharp: float = math.inf
    ) -> None:
        step = Step(Family(Noise.CHOICE), self.place, sensitivity, min(width, sharp), width)
        self.notes.count(math.prod(weights.shape or ()), times)
        if times and not weights.public:
            self.charge(step, weights, times)

    def _weighted(self, given: Any, normalised: bool, times: int, whole: bool) -> Shape | None:
        """Charge for choosing by these weights. `whole` says that each choice is among all the candidates."""
        weights, sharp = self.tracked(given), math.inf
        if weights.public:
            return weights.shape
        if weights.made[0] == "paired":
            first, second = (np.asarray(each, float) for each in weights.made[1:])
            sums = [math.fsum(each.flat) for each in (first, second)]
            if (
                weights.wild
                or min(first.min(), second.min()) < 0
                or not (min(sums) > 0)
                or (normalised and max(abs(s - 1) for s in sums) > 1e-9)
            ):
                raise Unfollowed("the probabilities are not valid on both inputs")
            if ((first > 0) != (second > 0)).any():
                raise Unfollowed("a candidate can be chosen on one input only")
            logs = np.log(second[first > 0] / first[first > 0]) - math.log(sums[1] / sums[0])
            margin = 2.0**-48 * (1 + np.abs(logs).max() + abs(math.log(sums[1] / sums[0])))
            width = float(np.ptp(logs) + 2 * margin)
            sharp = float(np.abs(logs).max() + margin) if whole else sharp
        else:
            bare = patterns.unnormalised(weights) if normalised else weights
            require_in_range(bare, not whole)
            width = patterns.tilt(bare)
        self._choose(width, weights, width, times, sharp)
        return weights.shape

    def _pool_size(self, pool: Any) -> Span:
        content = self.look(pool)
        number = (
            type(content) is int
            or isinstance(content, np.integer)
            or (type(content) is Tracked and content.shape == ())
        )
        count = self._public(
            pool if number else self.single(self.invoke(len, [pool], {})), "the number of candidates"
        )
        if count.kind not in WHOLE:
            raise NoRule("the number of candidates is not a whole number")
        return count.span

    def _numpy_choice(self, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        self.drawn += 1
        self.setting(replace)
        shape, count, content = self._shape(size), self._pool_size(a), self.look(a)
        counted = isinstance(content, int | np.integer) or (type(content) is Tracked and content.shape == ())
        if self.listing:
            weights = [1] * int(count.hi) if p is None else list(self.setting(p))
            if (
                shape
                or len(weights) != count.hi
                or min(weights) < 0
                or (p is not None and abs(sum(weights) - 1) > 1e-9)
            ):
                raise Unfollowed("this choice cannot be listed")
            pool = range(len(weights)) if counted else np.array(self.setting(a))
            if type(pool) is np.ndarray and pool.dtype == object:
                raise Unfollowed("a choice among objects cannot be listed; choose an index")
            return self.toss([(each, ball(weight)) for each, weight in zip(pool, weights, strict=True)])
        if p is not None:
            self._weighted(p, True, math.prod(shape), math.prod(shape) == 1 or bool(self.setting(replace)))
        place = self._free(
            unknown(Kind.INT, shape, Span(0.0, count.hi - 1), numpy=None if not shape else True)
        )
        if counted:
            return place
        if type(content) is Tracked and content.item is not None and not shape:
            item = self.any_item(a)
            return unknown(
                item.kind if item.kind in (Kind.INT, Kind.BOOL) else Kind.INERT, (), item.span, numpy=True
            )
        return self.item(self.single(self.invoke(np.array, [a], {})), place)

    def _standard_choice(self, seq: Any) -> Any:
        if self.listing:
            places = range(min(self.setting(self.single(self.invoke(len, [seq], {}))), _MOST_OUTCOMES + 1))
            return self.toss([(self.item(seq, place), arb(1)) for place in places])
        return self.item(
            seq, self._free(unknown(Kind.INT, (), Span(0.0, self._pool_size(seq).hi - 1), numpy=False))
        )

    def _standard_choices(self, population: Any, weights: Any = None, *, k: Any = 1) -> Any:
        times = self.setting(k)
        if self.listing or type(times) is not int or times > _MOST_OUTCOMES:
            raise Unfollowed("this choice cannot be listed")
        if weights is not None:
            self._weighted(weights, False, times, True)
        return [self._standard_choice(population) for _ in range(times)]

    def exact_draw(self, function: Any, args: list[Any], named: dict[str, Any]) -> Any:
        """A function of `engine.draws`."""
        try:
            given = inspect.signature(function).bind(*args, **named)
        except TypeError as error:
            self.throw(error, native=True)
        given.apply_defaults()
        self.require_secret(given.arguments.pop("rng"))
        self.drawn += "discrete" not in function.__name__ and function is not draws.with_clamped_laplace
        if not self.listing:
            self.may_raise()
        return getattr(self, f"_exact_{function.__name__}")(**given.arguments)

    def _exact_uniform_integer(self, count: Any) -> Any:
        if not self.listing and type(count) is int and count > 2**53:
            return self._free(unknown(Kind.INT, (), POSITIVE, numpy=False))
        if not self.listing and self.tracked(count).kind not in WHOLE:
            self.publicly(int, [count], {}, NoRule("the data reach the range of a draw"))
            return self._free(unknown(Kind.INT, (), POSITIVE, numpy=False))
        if (
            not self.listing
            and type(count) is int
            and 0 < count <= _FEW
            and (ways := self.by_cases([(0, count)]))
        ):
            return ways
        found = self._integer(0, count, None, False)
        return replace(found, numpy=False) if type(found) is Tracked else found

    def _exact_exponential_sample(self, scores: Any, size: Any, scale: Any, counts: Any) -> Any:
        times = self.setting(size)
        if self.listing:
            raise Unfollowed("this choice cannot be listed")
        rate, values = self._public(scale, "the scale of the scores"), self.tracked(scores)
        self.public_reach([counts], Unfollowed("the data reach the number of candidates"))
        if not values.public:
            if values.wild and not spans.every(spans.magnitude(values.gap) < math.inf):
                raise Unfollowed("a score may be NaN or infinite on one input; bound it")
            swing = patterns.swing(values)
            self._choose(float(spans.up(swing * spans.magnitude(rate.span))), values, swing, times)
        top = values.shape[0] - 1.0 if values.shape else math.inf
        if type(times) is int and 1 < times < 8 and (top + 1) ** times <= _MOST_CASES:
            ways = self.by_cases([(list(each), 1) for each in product(range(int(top) + 1), repeat=times)])
            if ways is not None:
                return ways
        place = self._free(unknown(Kind.INT, (), Span(0.0, top), numpy=False))
        return [replace(place) for _ in range(times)]

    def _exact_exponential_weights(self, scores: Any, scale: Any, counts: Any) -> Any:
        if not self.listing:
            return self._exact_exponential_sample(scores, 1, scale, counts)[0]
        values, rate, numbers = self.setting(scores), ball(self.setting(scale)), self.setting(counts)
        if not len(values) or (numbers is not None and (len(numbers) != len(values) or min(numbers) < 1)):
            raise Unfollowed("the candidates are not valid")
        weights = [
            (rate * ball(score)).exp() * (1 if numbers is None else int(numbers[i]))
            for i, score in enumerate(values)
        ]
        return self.toss(list(enumerate(weights)))

    def _exact_exponential_integer(self, starts: Any, counts: Any, scores: Any, scale: Any) -> Any:
        trouble = NoRule("the data reach the candidates of a draw")
        if not self.listing:
            self.public_reach([starts, counts, scores, scale], trouble)
        try:
            firsts, numbers, values, rate = self.plain((starts, counts, scores, scale))
        except (NotPlain, Divided):
            return self._free(unknown(Kind.INT, (), numpy=False))
        whole_numbers = {*map(type, (*firsts, *numbers))} == {int}
        if not (whole_numbers and len(firsts) == len(numbers) == len(values) and min(numbers) > 0):
            raise Unfollowed("the candidates are not valid")
        if not self.listing:
            ends = [min(firsts), max(map(operator.add, firsts, numbers)) - 1]
            return self.by_cases(list(zip(firsts, numbers, strict=True))) or self.any_of(ends)
        weights = [(ball(rate) * ball(score)).exp() for score in values]
        whole = sum((weight * count for weight, count in zip(weights, numbers, strict=True)), arb(0))
        runs = [
            (low, low + n, weight / whole) for low, n, weight in zip(firsts, numbers, weights, strict=True)
        ]
        self.work += len(runs)
        return unknown(Kind.INT, (), numpy=False, made=("runs", runs))

    def _exact_categorical(self, weights: Any) -> Any:
        if self.listing:
            given = list(self.setting(weights))
            if min(given, default=-1) < 0 or not any(given):
                raise Unfollowed("the weights are not valid")
            return self.toss([(place, ball(weight)) for place, weight in enumerate(given)])
        self.public_reach([weights], Diverged("the data reach the weights of a draw"))
        return self._free(unknown(Kind.INT, (), POSITIVE, numpy=False))

    def _coin(self, chance: Callable[..., tuple[arb, arb]], *args: Any) -> Any:
        if not self.listing:
            self.public_reach(list(args), Diverged("the data reach the chance of a coin"))
            return self._free(unknown(Kind.BOOL, (), numpy=False))
        heads, tails = chance(*(Fraction(self.setting(each)) for each in args))
        if not (heads >= 0 and tails >= 0):
            raise Unfollowed("the chance of a coin is not valid")
        return self.toss([(True, heads), (False, tails)])

    def _exact_bernoulli(self, probability: Any) -> Any:
        return self._coin(lambda p: (ball(p), ball(1 - p)), probability)

    def _exact_bernoulli_exp(self, rate: Any) -> Any:
        return self._coin(lambda x: ((-ball(x)).exp(), -(-ball(x)).expm1()), rate)

    def _exact_laplace_exceeds(self, threshold: Any, scale: Any) -> Any:
        def chance(level: Fraction, width: Fraction) -> tuple[arb, arb]:
            tail = (-ball(abs(level / width))).exp() / 2 if width > 0 else arb(-1)
            return (tail, 1 - tail) if level >= 0 else (1 - tail, tail)

        if self.listing:
            return self._coin(chance, threshold, scale)
        self._release_within(self.located(Noise.LAPLACE, threshold, scale, None))
        self.mark(Role.FINITE, self.place)
        return self.by_cases([(False, 1), (True, 1)]) or self._free(unknown(Kind.BOOL, (), numpy=False))

    def _release_within(self, noisy: Noisy) -> None:
        """Release a value that the draw keeps to itself, so that no syntax has it."""
        marks = self.state.marks
        self.release(noisy)
        self.state.marks = marks

    def _discrete(self, noise: Noise, scale: Any) -> Noisy:
        width = self._public(scale, "the scale of the noise")
        if self.listing or width.shape != () or not width.span.lo > 0:
            raise Unfollowed("the scale of the noise is not known to be above 0; bound it from below")
        least = width.span.lo if noise is Noise.DISCRETE_LAPLACE else math.sqrt(width.span.lo) / spans.up(1.0)
        key = (width if fixed(width) is None else fixed(width),)
        return self.draw(noise, (), scale=least, key=key, widest=max(width.nearby.size, 1.0))

    def _exact_discrete_laplace(self, scale: Any) -> Any:
        return self._discrete(Noise.DISCRETE_LAPLACE, scale)

    def _exact_discrete_gaussian(self, variance: Any) -> Any:
        return self._discrete(Noise.DISCRETE_GAUSSIAN, variance)

    def _about_each(self, noise: Noise, centres: Any, scale: Any) -> Any:
        """Integer noise on a vector, whose length need not be known."""
        found, bare = self.tracked(centres), self._discrete(noise, scale)
        if found.kind not in WHOLE or not found.numpy or found.uneven or len(found.shape or (0,)) != 1:
            raise Unfollowed("the centres of discrete noise are not known to be a vector of integers")
        if not found.public:
            distance = found.norm(2 if noise is Noise.DISCRETE_GAUSSIAN else 1)
            self.charge(
                Step(Family(noise), self.place, distance, float(spans.up(distance / bare.scale))), found
            )
            self.mark(Role.FINITE, self.place)
        return unknown(Kind.INERT, item=unknown(Kind.INT, (), numpy=False))

    def _exact_with_discrete_gaussian(self, centres: Any, variance: Any) -> Any:
        return self._about_each(Noise.DISCRETE_GAUSSIAN, centres, variance)

    def _exact_with_clamped_laplace(self, centres: Any, scale: Any, lower: Any, upper: Any) -> Any:
        low, high = (self._public(end, "the ends of the clamp") for end in (lower, upper))
        self.notes.count(high.span.hi - low.span.lo + 1, math.prod(self.tracked(centres).shape or ()))
        return self._about_each(Noise.DISCRETE_LAPLACE, centres, scale)

    def _exact_clamped_discrete_laplace(self, centre: Any, scale: Any, lower: Any, upper: Any) -> Any:
        ends, count = (
            [self._public(end, "the ends of the clamp") for end in (lower, upper)],
            self.tracked(centre),
        )
        if count.kind not in WHOLE or count.shape != ():
            raise Unfollowed("the centre of discrete noise is not known to be an integer")
        count = elementwise.converted(count, Kind.INT, False, False)
        noisy = self.shifted("add", self._exact_discrete_laplace(scale), count, True, False)
        assert noisy is not None
        self._release_within(noisy)
        self.notes.count(ends[1].span.hi - ends[0].span.lo + 1)
        return unknown(Kind.INT, (), Span(ends[0].span.lo, ends[1].span.hi), numpy=False)


EXACT_DRAWS = [
    getattr(draws, name.removeprefix("_exact_")) for name in vars(Draws) if name.startswith("_exact_")
]
