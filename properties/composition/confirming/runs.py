"""One run on plain numbers. The first of a trial is recorded, and the others release what it released."""

from __future__ import annotations

import math
import random
import sys
from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from fractions import Fraction
from functools import lru_cache, partial
from types import CodeType, FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.random import PCG64, Generator, RandomState

from exactdp.engine import draws, sampling
from exactdp.engine.capture.models import untouched
from exactdp.engine.outputs import UnknownOutput, canonical, flatten
from exactdp.engine.support.signals import Signal, user_line
from exactdp.engine.symbolic.rules import Rules
from exactdp.engine.symbolic.run import BaseRun, active, stop
from exactdp.properties.composition.confirming.hooks import Hook, Plan
from exactdp.properties.composition.cost import Noise
from exactdp.properties.composition.spots import End

_STANDARD = ("choices", "sample", "gauss", "normalvariate", "expovariate", "getrandbits", "binomialvariate")
_POOLED = ("choice", "choices", "sample", "shuffle", "permutation")
_UNIFORM = ("random", "random_sample", "rand", "uniform")
_NUMBERS = (int, float, Fraction, np.number, np.ndarray)
_TESTED = (*_NUMBERS, np.bool_, str, tuple, list, set, dict, type(None))
# For each draw of additive noise: its law, and from its arguments the scale and the size.
_ADDITIVE: dict[str, tuple[Noise, Callable[..., tuple[Any, Any]]]] = {
    "laplace": (Noise.LAPLACE, lambda loc=0.0, scale=1.0, size=None: (scale, size)),
    "normal": (Noise.GAUSSIAN, lambda loc=0.0, scale=1.0, size=None: (scale, size)),
    "gumbel": (Noise.GUMBEL, lambda loc=0.0, scale=1.0, size=None: (scale, size)),
    "standard_normal": (Noise.GAUSSIAN, lambda size=None, **_: (1.0, size)),
    "randn": (Noise.GAUSSIAN, lambda *size: (1.0, size)),
    "gauss": (Noise.GAUSSIAN, lambda mu=0.0, sigma=1.0: (sigma, None)),
    "normalvariate": (Noise.GAUSSIAN, lambda mu=0.0, sigma=1.0: (sigma, None)),
    "exponential": (Noise.EXPONENTIAL, lambda scale=1.0, size=None: (scale, size)),
    "standard_exponential": (Noise.EXPONENTIAL, lambda size=None, **_: (1.0, size)),
    "expovariate": (Noise.EXPONENTIAL, lambda lambd=1.0: (1 / lambd, None)),
    "geometric": (Noise.GEOMETRIC, lambda p, size=None: (-1 / np.log1p(-np.asarray(p, float)), size)),
    "discrete_laplace": (Noise.DISCRETE_LAPLACE, lambda scale: (float(scale), None)),
    "discrete_gaussian": (Noise.DISCRETE_GAUSSIAN, lambda variance: (math.sqrt(variance), None)),
}
# The draws that add noise and keep the sum to themselves: their centres, the scale, and any ends.
_CENTRED: list[tuple[Any, Callable[..., tuple[Any, ...]]]] = [
    (draws.laplace_exceeds, lambda threshold, scale, rng: (threshold, scale)),
    (draws.with_clamped_laplace, lambda centres, scale, lower, upper, rng: (centres, scale, lower, upper)),
    (draws.with_discrete_gaussian, lambda centres, variance, rng: (centres, math.sqrt(variance))),
]
_WHOLE = (Noise.GEOMETRIC, Noise.DISCRETE_LAPLACE, Noise.DISCRETE_GAUSSIAN)


class Parted(Signal):
    """A run does something other than the first one did, though the same values were released."""


class Rejected(Signal):
    """A generator does not take the arguments of a draw, which ends the run."""


class Trial(NamedTuple):
    """A quarter of the draws are moved by up to `far` scales. `rate` is the largest of any sample.

    The additive noise is moved by `push` scales: all of it in trial 0, and in others each entry up, down or
    not at all. Trial 0 also takes even draws to that end of their range.
    Each of the `turns` is a fork, and the way that the run must take when it first gets there.
    It must take the last of them `times` times, if the follower took both ways whenever it got there.
    """

    number: int
    far: float
    rate: float
    push: int = 0
    turns: tuple[tuple[Hook, bool], ...] = ()
    times: int = 1


class Event(NamedTuple):
    """A draw or a step. `label` must be the same in every run, and `own` is what this run had there."""

    kind: str
    label: Any
    own: Any = None
    result: Any = None
    where: str = ""


def fingerprint(value: Any) -> Any:
    """Equal only for values that are the same to the bit."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return (
            value.dtype.str,
            value.shape,
            np.where(value == value, value, 0).tobytes(),
            (value != value).tobytes(),
        )
    try:
        shape, leaves = flatten(value)
    except UnknownOutput:
        return type(value).__name__
    return shape, canonical(leaves)


@lru_cache(maxsize=512)
def _ends(code: CodeType) -> list[tuple[int, int]]:
    return [(line or 0, column or 0) for _, line, _, column in code.co_positions()]


def _reached(routes: Any) -> bool:
    """Whether the frames that are running include each call of one of the routes."""
    if not all(routes):
        return True
    frame: FrameType | None = sys._getframe(2)
    running: set[End] = set()
    while frame is not None and frame.f_code.co_name != "_call_user_code":
        running.add((frame.f_code.co_filename, *_ends(frame.f_code)[frame.f_lasti // 2]))
        frame = frame.f_back
    return any(map(running.issuperset, routes))


def _real(name: str, seed: tuple[int, ...], args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    rng = Generator(PCG64(seed))
    if name in _STANDARD:
        return getattr(random.Random(int(rng.integers(2**62))), name)(*args, **named)
    if hasattr(sampling, name):
        return getattr(sampling, name)(*args, rng)
    return getattr(rng if hasattr(rng, name) else RandomState(rng.bit_generator), name)(*args, **named)


def _sampled(name: str, seed: tuple[int, ...], args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    try:
        return untouched(_real, name, seed, args, named)
    except (ValueError, TypeError, OverflowError) as error:
        stop(Rejected(error))


def _end(name: str, args: tuple[Any, ...], named: dict[str, Any], side: int) -> tuple[Any] | None:
    """The largest or the smallest outcome, if this draws one number evenly, as of a step size."""
    if named or not args or name not in ("choice", "uniform", "integers"):
        return None
    ends: tuple[Any, ...]
    if name == "choice":
        is_pool = len(args) == 1 and np.ndim(args[0]) == 1 and np.asarray(args[0]).dtype.kind in "iuf"
        ends = (np.min(args[0]), np.max(args[0])) if is_pool and len(args[0]) else ()
    elif len(args) > 2 or not all(isinstance(each, int | float) for each in args):
        return None
    elif name == "uniform":
        ends = tuple(map(float, args)) if len(args) == 2 else ()
    else:
        ends = np.int64(args[0] if args[1:] else 0), np.int64(args[-1] - 1)
    return (ends[side > 0],) if ends else None


class Coupled(BaseRun):
    """Attributes:
    first: The run whose releases this one repeats, if it is not that run.
    nudge: How the secret noise differs from the first run's: not at all for 0, by one unit for 1, and for
        2 by as many units as each entry's number. The steps then show which entry each has, and how much.
    noises: For each secret entry, by its number less one, its law and how many units its scale is.
    seeds: Those of the draws so far. With `given` ones, a run needs no hooks to draw the same.
    coins_in: How many coins of the added row may have come up.
    picks: Whether it has drawn a number that a push would take to an end of its range.
    ways: The forks so far with each way taken, in order, and where they are.
    """

    seeded = True  # so that no draw takes a short cut past the rules

    def __init__(
        self, plan: Plan, trial: Trial, first: Coupled | None = None, nudge: int = 0, given: Any = None
    ) -> None:
        self.plan, self.trial, self.first, self.nudge = plan, trial, first, nudge
        self.given: Iterator[tuple[int, ...]] | None = given and iter(given)
        self.events: list[Event] = []
        self.noises: list[tuple[Noise, float]] = []
        self.seeds: list[tuple[int, ...]] = []
        self.values = iter(self.number, None)
        self.coins = self.coins_in = 0
        self.picks = False
        self.ways: dict[tuple[Hook, bool], str] = {}
        self._turns, self._repeats = dict(trial.turns), trial.times - 1
        self._inside = 0  # one more than the draws made in the finite step that is being taken

    def _part(self, what: str) -> NoReturn:
        stop(Parted(what + user_line()))

    def _note(self, kind: str, label: Any, own: Any, result: Any, where: str = "") -> Any:
        """What the first run had as the result here."""
        place = len(self.events)
        self.events.append(Event(kind, label, own, result, where))
        if self.first is None:
            return result
        if place >= len(self.first.events) or self.first.events[place][:2] != (kind, label):
            self._part("the runs differ in a draw or a step, or in its size or scale")
        return self.first.events[place].result

    def number(self, law: Any = None) -> Any:
        return (
            self.draw("random", (), {}) if law is None else self.draw("uniform_integer", (int(law.hi),), {})
        )

    def pick(self, options: Any) -> int:
        return self.draw("categorical", (list(map(Fraction, options.sizes)),), {})  # type: ignore[no-any-return]

    def draw(self, name: str, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        seed = (
            next(self.given, (0, 0, 0)) if self.given else (self.trial.number, len(self.events), self._inside)
        )
        self.seeds.append(seed)
        sample = partial(_sampled, name, seed)
        if seed[2]:
            self._inside += bool(self._inside)
            return sample(args, named)
        far = self.trial.far and Generator(PCG64((*seed, 1)))
        if name in _ADDITIVE:
            return self._noise(name, sample(args, named), far, *_ADDITIVE[name][1](*args, **named))
        if name in _UNIFORM and (
            name != "uniform" or not args and named.keys() <= {"size"} or args[:2] == (0, 1)
        ):
            return self._uniform(sample(args, named), Generator(PCG64(seed)), far)
        if self.trial.push and not self.trial.number and (end := _end(name, args, named, self.trial.push)):
            self._note("draw", (name, fingerprint(end)), None, None)
            return end[0]
        self.picks |= _end(name, args, named, 1) is not None
        if name in ("choice", "choices", "exponential_sample", "clamped_discrete_laplace"):
            return getattr(self, f"_{name}")(sample, far and far.random() < 0.5, *args, **named)
        if name in _POOLED and args and hasattr(args[0], "__len__"):
            self._note("draw", (name, len(args[0]), fingerprint((args[1:], named))), None, None)
        else:
            self._note("draw", (name, fingerprint((args, named))), None, None)
        return sample(args, named)

    def _noise(self, name: str, value: Any, far: Any, scale: Any, size: Any) -> Any:
        noise, shape = _ADDITIVE[name][0], () if name in _STANDARD else np.shape(value)
        self._note("draw", (name, fingerprint(scale), shape), None, None)
        whole, scale = noise in _WHOLE, np.asarray(scale, float)
        shift: Any = np.zeros(shape)
        if far:
            signs = (1,) if noise in (Noise.EXPONENTIAL, Noise.GEOMETRIC) else (-1, 1)
            reach = self.trial.far * far.uniform(0.5, 1, shape) * far.choice(signs, shape)
            shift = np.rint(reach * scale) if whole else reach
            shift = shift * (far.random(shape) < 0.25 if far.random() < 0.75 else 1)
        if self.trial.push:
            push: Any = self.trial.push
            if self.trial.number:
                push *= Generator(PCG64((*self.seeds[-1], 3))).integers(-1, 2, shape)
            push = np.maximum(push, 0) if noise in (Noise.EXPONENTIAL, Noise.GEOMETRIC) else push
            shift = shift + (np.rint(push * scale) if whole else push)
        if _reached(self.plan.secret) if self.plan.secret else False:
            start = len(self.noises) + 1
            self.noises += [(noise, unit) for unit in np.broadcast_to(scale if whole else 1.0, shape).flat]
            numbers = np.arange(start, len(self.noises) + 1).reshape(shape)
            shift = shift + (0, 1, numbers)[self.nudge]
        if not np.any(shift):
            return value
        moved = shift if whole else shift * scale
        if type(value) is np.ndarray:
            return value + moved.astype(value.dtype)
        return value + (int(moved) if whole else float(moved))

    def _uniform(self, value: Any, rng: Generator, far: Any) -> Any:
        own = np.shape(value)
        found = (detail for route, detail in self.plan.samples if _reached([route]))
        start, lengths = next((each for each in found if own in zip(each[1])), (0, own))
        shape = (max(lengths),) if own != lengths else own
        self._note("draw", ("uniform", shape), None, None)
        if own == lengths and self.nudge and self.plan.secret and _reached(self.plan.secret):
            return Generator(PCG64((*self.seeds[-1], 2, self.nudge))).random(shape or None)
        values = rng.random(shape)
        if far:
            ends = far.choice([2.0**-53, 1 - 2.0**-53], shape)
            values = np.where(far.random(shape) < 0.25, ends, values)
        if own == lengths:
            return values if type(value) is np.ndarray else float(values)
        added = slice(start, start + max(lengths) - min(lengths))
        values[added] = self._coin()
        return values if own == shape else np.delete(values, added)

    def _coin(self) -> float:
        """In turn one that surely comes up, and one that must not. Code may ask for low ones or high."""
        self.coins += 1
        trial = self.trial
        sure = trial.rate >= 0.499 or (self.coins + trial.number // 2) % 2
        self.coins_in += bool(sure)
        low = 2.0**-53 if sure else trial.rate * (1 + 1e-9)
        return 1 - low if trial.number % 2 else low

    def _weighted(self, label: Any, weights: Any, times: int, far: bool) -> Any:
        """The weights by which the first run chose. A far one takes any candidate that can be chosen."""
        own = None if weights is None else np.array(weights, float)
        used = own if own is None or not far or not (own > 0).any() else (own > 0) / (own > 0).sum()
        with np.errstate(all="ignore"):
            logs = (
                None
                if own is None
                else np.where(own < 1e-290, np.where(own > 0, np.nan, -np.inf), np.log(own))
            )
        used = self._note("choice", (label, own is None, times), logs, used, user_line())
        return weights if self.first is None and not far else used

    def _choice(
        self,
        sample: Any,
        far: bool,
        a: Any,
        size: Any = None,
        replace: Any = True,
        p: Any = None,
        **named: Any,
    ) -> Any:
        sample((a, size, replace, p), named)  # for its errors
        label = len(a) if np.ndim(a) else int(a), bool(replace)
        return sample((a, size, replace, self._weighted(label, p, int(np.prod(size or 1)), far)), named)

    def _choices(self, sample: Any, far: bool, population: Any, weights: Any = None, **named: Any) -> Any:
        sample((population, weights), named)
        label = len(population), fingerprint(named)
        used = self._weighted(label, weights, named.get("k", 1), far)
        return sample((population, None if used is None else np.array(used, float).tolist()), named)

    def _exponential_sample(
        self, sample: Any, far: bool, scores: Any, scale: Fraction, counts: Any, size: int
    ) -> list[int]:
        listed = scores if isinstance(scores, np.ndarray) else np.array([each - scores[0] for each in scores])
        logs = (listed - listed[0]).astype(float) * float(scale)
        if counts is not None:
            logs += np.array([math.log(count) for count in counts])
        chosen = self.first or sample(
            (scores, Fraction(0) if far else scale, None if far else counts, size), {}
        )
        return list(self._note("choice", (len(scores), False, size), logs, chosen, user_line()))

    def _clamped_discrete_laplace(
        self, sample: Any, far: bool, centre: int, scale: Fraction, lower: int, upper: int
    ) -> int:
        found = sample((centre, scale * int(self.trial.far if far else 1), lower, upper), {})
        return self._note("centres", ((scale, lower, upper), False), [centre / scale], found, user_line())  # type: ignore[no-any-return]

    def at_hook(self, hook: Hook, first: Any, *operands: Any) -> Any:
        if self._inside or not _reached(hook.routes):
            return first(*operands) if hook.action in ("compared", "finite") else first
        if hook.action in ("best", "finite_call"):
            return partial(getattr(self, f"_{hook.action}"), hook, first)
        return getattr(self, f"_{hook.action}")(hook, first, *operands)

    def _fork(self, hook: Hook, value: Any) -> Any:
        if not isinstance(value, _TESTED) or (isinstance(value, np.ndarray) and value.size != 1):
            return value
        way = self._turns.pop(hook, own := bool(value))
        if (hook, way) not in self.ways:
            self.ways[hook, way] = user_line()
        if way == own:
            return value
        if self.events and self.events[-1].kind == "comparison":  # The code will count a hit as a miss.
            self.events[-1] = self.events[-1]._replace(own=None)
        return way

    def _free_fork(self, hook: Hook, value: Any) -> Any:
        found = self._fork(hook, value)
        if self._repeats and self.trial.turns and self.trial.turns[-1][0] == hook:
            self._repeats -= 1
            self._turns[hook] = self.trial.turns[-1][1]
        return found

    def _released(self, hook: Hook, value: Any) -> Any:
        if not isinstance(value, _NUMBERS):
            return value
        real = isinstance(value, float)  # Python's, or NumPy's that is as wide
        label = (
            id(hook),
            real or type(value),
            getattr(value, "shape", ()),
            real or getattr(value, "dtype", None),
        )
        kept = copy(value)
        found = self._note("release", label, kept, kept, user_line())
        if type(value) is not np.ndarray or not value.flags.writeable:
            return type(value)(found) if real else copy(found)
        value[...] = found
        return value

    def _compared(self, hook: Hook, compare: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
        result = compare(left, right)
        if not (isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS)):
            return result
        own = copy(left), copy(right)
        found = self._note(
            "comparison", (id(hook), np.shape(result), compare(1, 0)), own, copy(result), user_line()
        )
        return found.copy() if type(result) is np.ndarray else type(result)(found)

    def _best(self, hook: Hook, function: Any, /, *args: Any, **named: Any) -> Any:
        if "key" in named:
            items = list(args[0])
            scores: Any = [named["key"](item) for item in items]
            place = function(range(len(items)), key=scores.__getitem__)
        else:
            owner, place = getattr(function, "__self__", None), function(*args, **named)
            scores = owner if isinstance(owner, np.ndarray) else [*args, named.get("a")][0]
        own = np.array(scores, float)
        found = self._note("best", (id(hook), own.shape), own, place, user_line())
        return items[found] if "key" in named else found

    def _finite(self, hook: Hook, work: Callable[[], Any]) -> Any:
        self._inside = 1
        try:
            result = work()
        finally:
            self._inside = 0
        kept = untouched(deepcopy, result)
        found = self._note("finite", id(hook), kept, kept, user_line())
        return result if fingerprint(found) == fingerprint(result) else untouched(deepcopy, found)

    def _finite_call(self, hook: Hook, function: Any, /, *args: Any, **named: Any) -> Any:
        centred = next((rule for each, rule in _CENTRED if each is function), None)
        if centred is None:
            return self._finite(hook, partial(function, *args, **named))
        self._inside = 1
        try:
            found = function(*args, **named)
        finally:
            self._inside = 0
        centres, scale, *ends = centred(*args, **named)
        own = [
            draws.rational(each, "a centre") / draws.rational(scale, "a scale") for each in np.ravel(centres)
        ]
        label = fingerprint((scale, ends, len(own))), function is draws.with_discrete_gaussian
        return copy(self._note("centres", label, own, copy(found), user_line()))


class _ExactLaws:
    def __getattr__(self, name: str) -> Any:
        return lambda *args: active().draw(name, args[:-1], {})


class CoupledRules(Rules):
    exact_laws, written_laws = _ExactLaws(), True

    def draw(self, name: str, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        return active().draw(name, args, named)
