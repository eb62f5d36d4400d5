"""Methods that replace those of `random.Random` and `random.SystemRandom` during an analysis.

Replacing them on the classes captures every instance, whenever it was made. One that is seeded during
a run keeps its real, deterministic stream for that run.
"""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Iterable, Sequence, Sized
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from exactdp.engine.arrays.arrays import dummy, settled
from exactdp.engine.capture import models, numpy_models
from exactdp.engine.capture.models import guarded, untouched
from exactdp.engine.capture.numpy_random import random_bytes, require_plain_seed
from exactdp.engine.draws import rational
from exactdp.engine.measure import noises
from exactdp.engine.support.classes import named_as
from exactdp.engine.symbolic import options
from exactdp.engine.symbolic.arithmetic import converted
from exactdp.engine.symbolic.comparing import is_finite
from exactdp.engine.symbolic.run import active, current, refuse
from exactdp.engine.symbolic.values import kind_of

Method = Callable[..., Any]

_NUMBERS = frozenset((bool, int, float, Fraction, np.int64, np.float64))
_scratch = random.Random(0)
_REAL_STATE = random.Random.getstate, random.Random.setstate


def _choices(
    sample: Any, population: Any, weights: Any = None, *, cum_weights: Any = None, k: int = 1
) -> list[int]:
    if weights is None and cum_weights is None:
        return [models.index(len(population)) for _ in sample]
    if weights is None or not _NUMBERS.issuperset(map(type, weights)):
        # The totals are made in the weights' own type, which may wrap, round or saturate.
        totals = [0, *(accumulate(weights) if cum_weights is None else cum_weights)]
        weights = [b - a for a, b in pairwise(rational(total, "a weight") for total in totals)]
    if min(weights) < 0:
        refuse("`random.choices` is given a negative weight, for which it has no law; clip the weights at 0")
    exact = tuple(weight.item() if isinstance(weight, np.generic) else weight for weight in weights)
    return [active().pick(options.weighted(exact)) for _ in sample]


def _bits(sample: Any, k: int) -> Any:
    return models.integer(2 ** operator.index(k))


def _below(sample: Any, n: int) -> Any:
    return models.integer(operator.index(n))


def _expovariate(sample: Any, lambd: Any = 1.0) -> Any:
    if type(lambd) not in _NUMBERS or not lambd or not is_finite(lambd):
        return models.scaled(noises.Exponential, 0.0, 1) / lambd
    return converted(models.scaled(noises.Exponential, 0.0, 1 / rational(lambd, "a rate")), type(sample))


def _normal(sample: Any, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    if kind_of(sigma) not in _NUMBERS:
        return mu + models.scaled(noises.Normal, 0.0, 1) * sigma
    return mu + converted(models.scaled(noises.Normal, 0.0, sigma, 2), type(1.0 * dummy(sigma)))


def _gammavariate(sample: Any, alpha: Any, beta: Any) -> Any:
    return converted(numpy_models.gamma(alpha, beta), type(sample))


_MODELS: dict[str, Method] = {
    "random": lambda sample: models.uniform(),
    "getrandbits": _bits,
    "_randbelow": _below,
    "randbytes": lambda sample, n: random_bytes(len(sample)),
    "choices": _choices,
    "sample": lambda sample, population, k, counts=None: models.sample(len(population), len(sample)),
    "gauss": _normal,
    "normalvariate": _normal,
    "expovariate": _expovariate,
    "gammavariate": _gammavariate,
    "binomialvariate": lambda sample, n=1, p=0.5: models.binomial(n, p),
}
_STATE = ("getstate", "setstate")
# Which argument says how many values are drawn, by its name and its place.
_COUNTS = {"getrandbits": ("k", 0), "randbytes": ("n", 0), "choices": ("k", 2), "sample": ("k", 1)}


def _plain(value: Any) -> Any:
    return settled(value, "used as a weight, a rate or a count")


def _drawn(name: str, real: Method, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """The model's result, or whatever the real method raises."""
    if name in ("gauss", "normalvariate"):
        trial = guarded(name, dummy, args), {key: guarded(name, dummy, value) for key, value in named.items()}
    else:
        args, named = guarded(name, _plain, args), {key: guarded(name, _plain, x) for key, x in named.items()}
        trial = args, named
    if name in _COUNTS:
        key, place = _COUNTS[name]
        count = args[place] if args[place:] else named.get(key)
        models.require_few(int(count) if isinstance(count, int | np.integer) else 0)
    sample = untouched(real, _scratch, *trial[0], **trial[1])
    result = guarded(name, _MODELS[name], sample, *args, **named)
    # A table as the centre gives a table, by its own operators.
    return result if hasattr(sample, "__pandas_priority__") else models.agreeing(name, result, sample)


def _picked(name: str, real: Method, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """`choices` or `sample`: places are drawn, and then the items are looked up as the real method does."""
    population: Any
    named, (population, *rest) = dict(named), args or [named.get("population")]
    if not issubclass(type(population), Sequence if name == "sample" else Sized):
        untouched(real, _scratch, *args, **named)
        models.disagree(name, "its items have no length")
    if not args:
        del named["population"]
    # The weights may be an iterator, or a table or array of noisy values.
    if name == "choices" and rest and isinstance(rest[0], Iterable):
        rest[0] = list(rest[0])
    if isinstance(named.get("weights"), Iterable):
        named["weights"] = list(named["weights"])
    if named.get("cum_weights") is not None and not isinstance(named["cum_weights"], Sequence | np.ndarray):
        models.disagree(name, "its totals are no list")
    sizes = [each if type(each) is int else None for each in (*rest, *named.values())]
    if name == "sample" and type(population) is list and sizes == [len(population)] and named.keys() <= {"k"}:
        return models.shuffled(list(population))
    return [population[place] for place in _drawn(name, real, (range(len(population)), *rest), named)]


def _replacement(name: str, real: Method) -> Method:
    def method(self: Any, *args: Any, **named: Any) -> Any:
        if not models.analysing():
            return real(self, *args, **named)
        run, kind = active(), type(self)
        run.note_draw(self)
        # A subclass with a source of its own builds on that, as the real method does.
        own_source = name not in ("random", "getrandbits", *_STATE) and not all(
            hasattr(source, "replaces") for source in (kind.random, kind.getrandbits)
        )
        # With counts, the real method draws a plain sample and looks it up.
        if own_source or run.seeded_generators.get(id(self)) is not None or named.get("counts") is not None:
            return real(self, *args, **named)
        if name in _STATE:
            refuse(
                "a generator's state is read, set or copied, which could repeat its noise; only draw from it"
            )
        if name == "shuffle":
            # The real method swaps by one draw after another, which no run could put off.
            own_swaps = not hasattr(kind._randbelow, "replaces")
            if own_swaps or not run.session.lazy or named or list(map(type, args)) != [list]:
                return real(self, *args, **named)
            args[0][:] = models.shuffled(list(args[0]))
            return None
        if name == "random" and not args and not named:
            return models.uniform()
        if name == "_randbelow" and len(args) == 1 and type(args[0]) is int and args[0] > 0:
            return models.integer(args[0])
        if (own := guarded(name, current.rules.draw, name, args, named)) is not NotImplemented:
            return own
        if name == "_randbelow" and args and args[0] <= 0:
            models.disagree(name, "its bound is not positive")
        return (_picked if name in ("choices", "sample") else _drawn)(name, real, args, named)

    method.replaces = real  # type: ignore[attr-defined]
    return named_as(real, method)


def _seed(real: Method) -> Method:
    def seed(self: Any, a: Any = None, *args: Any, **named: Any) -> None:
        if not models.analysing():
            return real(self, a, *args, **named)  # type: ignore[no-any-return]
        a = None if models.spend_as_seed(a) else a
        require_plain_seed(a)
        run = active()
        fresh = "gauss_next" not in vars(self)
        if not fresh:
            get, put = _REAL_STATE
            state = get(self)
            run.at_end(lambda: put(self, state))
        run.note_seed(self, None if a is None else self)
        run.seeded |= a is not None
        return real(self, a, *args, **named)  # type: ignore[no-any-return]

    return seed


def replacements() -> list[tuple[type, str, Method]]:
    """(class, name, method) for each method to replace."""
    found: list[tuple[type, str, Method]] = [(random.Random, "seed", _seed(random.Random.seed))]
    for name in (*_MODELS, *_STATE, "shuffle"):
        for owner in (random.Random, random.SystemRandom):
            if hasattr(owner, name) and (owner is random.Random or name in vars(owner)):
                found.append((owner, name, _replacement(name, getattr(owner, name))))
    return found
