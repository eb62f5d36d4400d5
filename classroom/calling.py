"""Calling a student's function, whatever it has named its parameters."""

import inspect
import numbers
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np

from exactdp.classroom.model import Answer


class BadAnswer(Exception):
    """The answer cannot be marked as it stands. The message is the feedback."""


def _same(own: str, asked: str) -> bool:
    own = {"ε": "epsilon", "δ": "delta", "ρ": "rho"}.get(own, own.lower())
    return own == asked or (len(own) >= 3 and asked.startswith(own))


def adapt(answer: Answer, names: Sequence[str]) -> Callable[..., Any]:
    """A function `call(rng, *values)` that gives `answer` one value for each of `names`.

    Parameters are matched by name or abbreviation, and the rest by position. Others keep their defaults.
    One named `rng` gets the generator, unless its default is another source of randomness.
    """
    parameters = list(inspect.signature(answer).parameters.values())
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    places = {p.name: 0 for p in named if p.name == "rng"}
    left = dict(enumerate(names, 1))
    required = [p for p in named if p.default is p.empty and p.name != "rng"]
    for matches in (str.__eq__, _same, lambda own, asked: True):
        for parameter in required if len(required) >= len(names) else named:
            place = next((place for place, name in left.items() if matches(parameter.name, name)), None)
            if parameter.name not in places and place is not None:
                places[parameter.name] = place
                del left[place]
    unfilled = [p.name for p in named if p.name not in places and p.default is p.empty]
    if unfilled or (left and not any(p.kind is p.VAR_POSITIONAL for p in parameters)):
        fault = f"also needs `{unfilled[0]}`: give it a default" if unfilled else "takes too few parameters"
        raise BadAnswer(f"The checks call your function with ({', '.join(names)}), but it {fault}.")

    positional = [(places.get(p.name), p.default) for p in named if p.kind is not p.KEYWORD_ONLY]
    by_keyword = {p.name: places[p.name] for p in named if p.kind is p.KEYWORD_ONLY and p.name in places}

    def call(*values: Any) -> Any:
        ordered = [default if place is None else values[place] for place, default in positional]
        keywords = {name: values[place] for name, place in by_keyword.items()}
        return answer(*ordered, *(values[place] for place in left), **keywords)

    default = next((p.default for p in named if p.name == "rng"), inspect.Parameter.empty)
    if default is inspect.Parameter.empty or isinstance(default, np.random.Generator):
        return call

    def call_with_default(rng: Any, *values: Any) -> Any:
        try:
            return call(default, *values)
        except AttributeError as error:  # With `rng=None`, it may count on being given one.
            if default is not None or error.obj is not None or not hasattr(rng, error.name or ""):
                raise
        return call(rng, *values)

    return call_with_default


def _plain(output: Any) -> Any:
    """NumPy's scalars as Python's: `np.random.choice([0, 1])` in one branch is no fault of the student's."""
    if type(output) in (list, tuple):
        return type(output)(map(_plain, output))
    if isinstance(output, bool | np.bool_):
        return bool(output)
    if isinstance(output, numbers.Integral):  # These tests are true of the engine's stand-ins too.
        return int(output)
    return float(output) if isinstance(output, float) else str(output) if isinstance(output, str) else output


def bind(answer: Answer, arguments: dict[str, Any], into: Callable[[Any], Any] | None) -> Answer:
    """The answer as a mechanism of its first parameter. Each run gets its own copy of the arguments."""
    call, values = adapt(answer, ["data", *arguments]), list(arguments.values())
    plain = all(isinstance(value, int | float | str) for value in values)

    def your_function(data: Any, rng: Any) -> Any:
        return _plain(call(rng, into(data) if into else data, *(values if plain else deepcopy(values))))

    return your_function


@contextmanager
def seeded(seed: int = 0) -> Iterator[np.random.Generator]:
    """Seed the global generators for the block, and then restore them."""
    saved = random.getstate(), np.random.get_state()
    random._inst.seed(seed)  # An answer may have a slip such as `random.seed = 0`.
    np.random.mtrand.seed(seed)
    try:
        yield np.random.default_rng(seed)
    finally:
        random.setstate(saved[0])
        np.random.set_state(saved[1])


def ask(answer: Answer, **arguments: Any) -> Any:
    """One seeded, ordinary call."""
    with seeded() as rng:
        return adapt(answer, list(arguments))(rng, *deepcopy(list(arguments.values())))
