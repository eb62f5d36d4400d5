"""Stand-ins for NumPy's generators.

Each call first goes to a real scratch generator, which raises what NumPy would and shows the result's
type and shape. A model that then raises, or gives another type or shape, is a refusal. Outside a run a
stand-in is an ordinary unseeded generator.
"""

from __future__ import annotations

import inspect
import math
import operator
import os
import sys
from array import array
from collections import deque
from copy import copy
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, RandomState

from exactdp.engine.arrays.arrays import NoisyArray, dummy, has_symbols, settled
from exactdp.engine.capture import models
from exactdp.engine.capture.models import analysing, guarded, untouched
from exactdp.engine.capture.numpy_models import MODELS, Model
from exactdp.engine.measure import noises
from exactdp.engine.state.bytecode import is_reading
from exactdp.engine.support.classes import CLASS_IS_ASKED, named_as
from exactdp.engine.support.signals import is_plumbing
from exactdp.engine.symbolic.run import Rerun, Run, active, current, here, refuse, refuse_unrepeatable
from exactdp.engine.symbolic.values import Symbol, Uniform

_PLAIN = frozenset((int, float))
_EXACT = 2**53  # a smaller integer is a float as it stands
_SHUFFLED = (np.ndarray, NoisyArray, list, deque, bytearray, array)
# Where the result's shape or the errors depend on an argument's value, that value must be plain.
_MAY_BE_NOISY = ("loc", "mean", "scale", "sigma")
_POOLS = ("a", "x")
_URANDOM = os.urandom


def random_bytes(length: int) -> bytes:
    """As `os.urandom`."""
    length = settled(length)
    _URANDOM(min(length, 0) if isinstance(length, int | np.integer) else length)
    models.require_few(length)
    return guarded("urandom", MODELS["bytes"], None, length)  # type: ignore[no-any-return]


def _extent(name: str, args: tuple[Any, ...], given: dict[str, Any]) -> int:
    """How many values the call would make, or 0 if it is ill-formed and NumPy will say so."""
    size = args if name in ("rand", "randn") else given.get("size", given.get("length"))
    if size is None and name == "permutation" and isinstance(given.get("x"), int | np.integer):
        size = given["x"]
    if name in ("choice", "permutation", "permuted", "shuffle"):
        given = {}
    try:
        lines = [np.shape(given[key])[-1] for key in ("pvals", "cov") if key in given]
        if size is not None:
            return math.prod(map(operator.index, [*np.ravel(np.array(size, object)), *lines]))
        shapes = [np.shape(value) for key, value in given.items() if key not in ("pvals", "cov")]
        return math.prod([*np.broadcast_shapes(*shapes), *lines])
    except (TypeError, ValueError, IndexError):
        return 0


def _prepared(name: str, key: str, value: Any) -> tuple[Any, Any]:
    """An argument as the model gets it, and as the scratch generator does."""
    if value is None or type(value) in _PLAIN:
        return value, value
    if key == "out":
        refuse(f"`{name}` is given `out=`; assign its result instead")
    if name == "shuffle" and key == "x":
        if type(value) not in _SHUFFLED:
            refuse(f"a {type(value).__name__} is shuffled in place; shuffle a list or an array")
        return value, copy(dummy(value))
    pool = key in _POOLS and not isinstance(value, Symbol)
    if pool or key in _MAY_BE_NOISY or (name == "uniform" and key != "size"):
        return value, dummy(value)
    value = settled(
        value,
        ("used as a probability" if key in ("p", "pvals") else f"given to `{name}` as `{key}`")
        + "; round it first",
    )
    return value, value


def _drawn(name: str, real: Model, keys: list[str], args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """The model's result, or whatever the real method raises."""
    given, trial = args, (args, named)
    if _PLAIN.issuperset(map(type, args)) and (not named or _PLAIN.issuperset(map(type, named.values()))):
        # With numbers alone, only a large one can ask for much.
        large = name in ("rand", "randn") or max([0, *args, *named.values()]) > models.MOST_VALUES
    else:
        large, labels = True, [*keys, *["size"] * len(args)]
        placed = [guarded(name, _prepared, name, *pair) for pair in zip(labels, args, strict=False)]
        keyed = {key: guarded(name, _prepared, name, key, value) for key, value in named.items()}
        given, named = tuple(own for own, _ in placed), {key: own for key, (own, _) in keyed.items()}
        trial = tuple(plain for _, plain in placed), {key: plain for key, (_, plain) in keyed.items()}
    if large:
        models.require_few(_extent(name, trial[0], dict(zip(keys, trial[0], strict=False)) | trial[1]))
    try:
        sample = real(*trial[0], **trial[1])
    except Exception:
        if name == "uniform" and has_symbols([*given, *named.values()]):
            refuse("`uniform` is given noisy ends that may be in the wrong order; scale `random()` instead")
        raise
    result = guarded(name, MODELS[name], sample, *given, **named)
    # One choice among objects has the type of whichever was chosen.
    return (
        result
        if name == "choice" and not isinstance(sample, np.generic)
        else models.agreeing(name, result, sample)
    )


def _method(real: type, name: str, scratch: Any) -> Model:
    parameters = list(inspect.signature(MODELS[name]).parameters.values())[1:] if name in MODELS else []
    keys = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]

    def method(self: Any, *args: Any, **named: Any) -> Any:
        if not analysing():
            return getattr(real, name)(self, *args, **named)
        active().note_draw(self)
        seeded = active().seeded_generators.get(id(self))
        if seeded is not None:
            return getattr(seeded[0], name)(*args, **named)
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        if caller.startswith("scipy.") and not caller.startswith("scipy.stats."):
            # Its native code would take the stand-ins for numbers.
            refuse(f"`{caller}` draws for its own use; give it a start of your own, or a seeded generator")
        if (own := guarded(name, current.rules.draw, name, args, named)) is not NotImplemented:
            return own
        if name not in MODELS:
            refuse(
                f"`{name}` is not among the draws that the engine follows; use one that is, such as "
                "a uniform, geometric, Laplace or normal draw, or use method='audit'"
            )
        return _drawn(name, getattr(scratch, name), keys, args, named)

    return named_as(getattr(real, name), method)


def _hidden(real: type, name: str) -> Model:
    def method(self: Any, *args: Any, **named: Any) -> Any:
        if analysing():
            refuse(
                "a generator's state is read, set or copied, which could repeat its noise; only draw from it"
            )
        found = getattr(real, name)
        return found(self, *args, **named) if callable(found) else found.__get__(self)

    return method


@property  # type: ignore[misc]
def unasked_class(self: Any) -> type:
    """`__class__` of a stand-in, which `isinstance` may read."""
    if analysing() and not is_plumbing(frame := sys._getframe(1)) and is_reading(frame, "__class__"):
        refuse(CLASS_IS_ASKED)
    return type(self)


class StandInGenerator(Generator):
    __class__ = unasked_class

    @property
    def _exact_laws(self) -> Any:
        if not analysing():
            raise AttributeError("_exact_laws")
        return current.rules.exact_laws

    def spawn(self, n_children: int) -> list[Generator]:
        if not analysing():
            return super().spawn(n_children)
        count = settled(n_children)
        if type(count) is not int or count < 0:
            count = len(untouched(Generator(PCG64(0)).spawn, count))
        models.require_few(count)
        return [active().session.generator() for _ in range(count)]


class StandInState(RandomState):
    __class__ = unasked_class

    def seed(self, seed: Any = None) -> None:
        if not analysing():
            return super().seed(seed)
        require_plain_seed(seed)
        run = active()
        run.note_seed(self, None if seed is None else (untouched(RandomState, seed), self))
        run.seeded |= seed is not None
        return None


def require_plain_seed(seed: Any) -> None:
    if has_symbols(seed):
        refuse("a generator is seeded with a random draw, which hides its noise; use `rng.spawn` instead")


SCRATCH = PCG64(0)

for _stand_in, _real, _scratch in (
    (StandInGenerator, Generator, Generator(SCRATCH)),
    (StandInState, RandomState, RandomState(SCRATCH)),
):
    for _name in dir(_real):
        if _name in ("get_state", "set_state", "__reduce__", "__getstate__", "__setstate__", "bit_generator"):
            _guard = _hidden(_real, _name)
            setattr(_stand_in, _name, property(_guard) if _name == "bit_generator" else _guard)
        elif _name[0] != "_" and _name not in vars(_stand_in):
            setattr(_stand_in, _name, _method(_real, _name, _scratch))


def _quick(general: Model) -> Model:
    """The commonest call of all, a lone uniform, with nothing in its way."""

    def random(self: Any, *args: Any, **named: Any) -> Any:
        run = here.run
        if run is None or args or named:
            return general(self, *args, **named)
        if (kind := type(run)) is not Run and (kind is Rerun or not run.symbolic):
            for number in run.values:
                if type(number) is float and run.signal is None:
                    return number
                break
            refuse_unrepeatable()
        if run.signal is not None:
            raise run.signal
        value = Uniform()  # as `Uniform._drawn`
        value._run, value._lo, value._hi = run, 0.0, 1.0
        value._cuts, value._value = 0, None
        run.draws.append(value)
        return value

    return named_as(general, random)


StandInGenerator.random = _quick(StandInGenerator.random)  # type: ignore[method-assign]


def _quick_noise(general: Model, family: Any, power: int = 1) -> Model:
    """Likewise one noise about a plain centre."""

    def usual(loc: Any = 0.0, scale: Any = 1.0) -> tuple[Any, Any]:
        return loc, scale

    def draw(self: Any, *args: Any, **named: Any) -> Any:
        try:
            loc, scale = usual(*args, **named)
        except TypeError:
            loc = scale = None
        plain = type(loc) in _PLAIN and type(scale) in _PLAIN and 0 < scale < _EXACT and abs(loc) < _EXACT
        if plain and (run := here.run) is not None and not run.seeded:
            if type(self) is not StandInGenerator:  # No code can seed that.
                run.note_draw(self)
            drawn = models.noise(models.law_of(family, scale, power), float)
            return loc + drawn if loc else drawn
        return general(self, *args, **named)

    return named_as(general, draw)


for _stand_in in (StandInGenerator, StandInState):
    _stand_in.laplace = _quick_noise(_stand_in.laplace, noises.Laplace)  # type: ignore[method-assign]
    _stand_in.normal = _quick_noise(_stand_in.normal, noises.Normal, 2)  # type: ignore[method-assign]
