"""The library functions that do the same in compiled code as in Python, and the draws that have one law."""

from __future__ import annotations

import builtins
import math
import random
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from exactdp.engine.adapters.numba.values import Differs, is_nan
from exactdp.engine.arrays import shadows
from exactdp.engine.arrays.arrays import has_symbols
from exactdp.engine.state.global_seeds import NUMBA_NUMPY, NUMBA_STANDARD

_DRAWS = (
    "random uniform choice permutation shuffle binomial geometric laplace exponential normal lognormal "
    "gumbel logistic poisson gamma standard_normal standard_exponential standard_cauchy standard_gamma"
)
_OF_ARRAYS = "sum mean min max argmin argmax argsort any all cumsum copy reshape nonzero"
_FUNCTIONS = {
    builtins: "abs bool enumerate float int len list max min range round slice sorted sum zip",
    math: "ceil cos erf erfc exp expm1 fabs floor isfinite isinf isnan log log10 log1p log2 sin sqrt tanh",
    np: f"{_OF_ARRAYS} abs arange array asarray bincount ceil clip concatenate cos count_nonzero dot empty "
    "empty_like exp expm1 float64 floor full full_like int64 isfinite isinf isnan log log10 log1p log2 "
    "maximum minimum ones ones_like rint round searchsorted sign sin sort sqrt tanh where zeros zeros_like",
    np.random: f"{_DRAWS} rand randn randint random_sample",
    random: "random uniform randint randrange gauss normalvariate expovariate getrandbits",
}
_MEMBERS = {
    np.ndarray: frozenset(f"{_OF_ARRAYS} astype flatten dtype ndim shape size T".split()),
    list: frozenset(("append", "clear", "copy", "count", "extend", "index", "insert", "pop", "reverse")),
    np.random.Generator: frozenset(f"{_DRAWS} integers".split()),
}


@dataclass(frozen=True)
class Sources:
    """What stands for Numba's own two generators, which no seeding from Python reaches."""

    numpy: Any
    standard: Any
    drawn: set[str] = field(default_factory=set)  # the names of those that were drawn from


class Function:
    """A member of a module or of a value, to be called."""

    __slots__ = ("name", "owner")

    def __init__(self, owner: Any, name: str) -> None:
        self.owner, self.name = owner, name

    def call(self, sources: Sources, args: list[Any], named: dict[str, Any]) -> Any:
        owner, name = self.owner, self.name
        args, named = list(map(_as_given, args)), {key: _as_given(x) for key, x in named.items()}
        if owner is np.random or owner is random:
            sources.drawn.add(NUMBA_STANDARD if owner is random else NUMBA_NUMPY)
            return getattr(sources.standard if owner is random else sources.numpy, name)(*args, **named)
        if not name.startswith("is") and any(map(is_nan, args)):
            raise Differs(f"`{name}` is given NaN")
        if name == "round" and len(args) + len(named) > 1:
            raise Differs("`round` to some digits breaks ties in its own way")
        if name == "argsort":
            _require_no_ties(args[0] if owner is np else owner)
        function = shadows.member(owner, name) if type(owner) is type(np) else getattr(owner, name)
        if is_nan(result := function(*args, **named)):
            raise Differs(f"`{name}` gives NaN")
        return result


def _as_given(value: Any) -> Any:
    """A class that names a dtype stands for itself."""
    real = getattr(value.owner, value.name) if type(value) is Function else value
    if callable(real) and not isinstance(real, type):
        raise Differs("a function is passed as an argument")
    return real


def _require_no_ties(values: Any) -> None:
    plain = [x for x in values.tolist() if not has_symbols(x)]
    if len(set(plain)) < len(plain):
        raise Differs("`argsort` breaks a tie")


def known_functions() -> dict[int, Function]:
    """By the id of the real function. Call it with no stand-in in place."""
    return {
        id(vars(module)[name]): Function(module, name)
        for module, names in _FUNCTIONS.items()
        for name in names.split()
    }


def member(value: Any, name: str) -> Any:
    if not any(isinstance(value, kind) and name in names for kind, names in _MEMBERS.items()):
        raise Differs(f"`.{name}` is not followed")
    return Function(value, name) if callable(found := getattr(value, name)) else found
