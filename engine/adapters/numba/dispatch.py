"""Standing in for a compiled function: compiling it as a call would, and following that version of it."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from types import ModuleType
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numba.core import event, ir, types
from numba.core.registry import CPUDispatcher
from numpy.random import Generator, RandomState

from exactdp.engine import ideal
from exactdp.engine.adapters.native import natively, unwatched
from exactdp.engine.adapters.numba.functions import Sources
from exactdp.engine.adapters.numba.program import Program, in_order
from exactdp.engine.adapters.numba.values import Differs
from exactdp.engine.arrays.arrays import dummy
from exactdp.engine.capture.models import analysing
from exactdp.engine.checks.samplers import Trial
from exactdp.engine.session import Session
from exactdp.engine.state import bytecode
from exactdp.engine.state.places import MISSING, Place
from exactdp.engine.state.readers import alike
from exactdp.engine.support.origins import is_engine, is_library
from exactdp.engine.symbolic.run import active, refuse
from exactdp.engine.symbolic.values import kind_of

_SAMPLES = 2_400
_HARMLESS_OPTIONS = ("nopython", "boundscheck", "nogil", "inline", "debug", "error_model")
_COMPILED = "_exactdp_compiled"


def _is_data(value: Any) -> bool:
    return not (callable(value) or isinstance(value, ModuleType))


def _holds_array(value: Any) -> bool:
    return any(map(_holds_array, value)) if isinstance(value, tuple) else isinstance(value, np.ndarray)


def _unchanged(now: Any, frozen: Any) -> bool:
    if not _is_data(frozen):
        real = getattr(now, _COMPILED, now) if inspect.isfunction(now) else now
        return real is frozen or (not isinstance(frozen, CPUDispatcher) and _is_stand_in(now))
    if isinstance(frozen, tuple) and type(now) is type(frozen):
        return len(now) == len(frozen) and all(map(_unchanged, now, frozen))
    if type(frozen) is np.ndarray and type(now) is np.ndarray:
        return (now.dtype, now.shape, now.tobytes()) == (frozen.dtype, frozen.shape, frozen.tobytes())
    return alike(now, frozen)


def _is_stand_in(value: Any) -> bool:
    kinds = (value, type(value), type(getattr(value, "__self__", None)))
    return any(is_engine(getattr(each, "__module__", None)) for each in kinds)


class _Version:
    """One overload of a compiled function. Numba froze the globals that it reads when it compiled it.

    It is `fresh` if that was just now, so that they are still as they were then.
    """

    def __init__(self, dispatcher: Any, kinds: tuple[Any, ...], fresh: set[tuple[Any, Any]]) -> None:
        function, compiled = dispatcher.py_func, dispatcher.overloads[kinds]
        self._name, self._namespace = function.__name__, function.__globals__
        self._cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        self._frozen: list[tuple[str, Place, Any]] = []
        self._callees: list[_Version] = []
        for option, value in dispatcher.targetoptions.items():
            if value and option not in _HARMLESS_OPTIONS:
                raise Differs(f"it is compiled with `{option}`")
        if compiled.objectmode:
            raise Differs("it is compiled in object mode")
        self._stored = isinstance(compiled.type_annotation, str)
        self._fresh = (dispatcher, kinds) in fresh and not self._stored
        if self._stored:  # What Numba keeps on disk has no types.
            twin = numba.njit(compiled.signature, locals=dispatcher.locals)(function)
            compiled = twin.overloads[kinds]
        if self._fresh or self._stored:  # A branch on a constant leaves no trace in the typed form.
            codes = bytecode.with_inner(function.__code__)
            for name in {name for code in codes for name in bytecode.names_in(code).globals}:
                self._constant(ir.Global, name, self._namespace.get(name, len))
            for name, cell in self._cells.items():
                self._constant(ir.FreeVar, name, cell.cell_contents)

        def callee(other: Any, signature: Any) -> Program:
            self._callees.append(_version(other, tuple(signature.args), fresh))
            return self._callees[-1].program

        self.program = Program(compiled, self._constant, callee)

    def _constant(self, holder: Any, name: str, value: Any) -> Any:
        of_module = isinstance(holder, ModuleType)
        if of_module and (is_library(holder.__name__) or holder is numba):
            return range if value is numba.prange else value
        unsure = self._stored or (not self._fresh and (of_module or _holds_array(value)))
        if unsure and _is_data(value):
            raise Differs(f"`{name}` was frozen before the analysis, with a value that cannot be read")
        value = deepcopy(value) if _holds_array(value) else value
        if holder is ir.FreeVar and name in self._cells:
            self._frozen.append((name, Place(self._cells[name], "cell_contents"), value))
        elif of_module or name in self._namespace:
            self._frozen.append((name, Place(vars(holder) if of_module else self._namespace, name), value))
        return range if value is numba.prange else value

    def require_unchanged(self) -> None:
        for name, place, frozen in self._frozen:
            if (now := place.get()) is MISSING or not _unchanged(now, frozen):
                refuse(
                    f"`{name}` has changed since Numba froze it into `{self._name}`; pass it as an argument"
                )
        for each in self._callees:
            each.require_unchanged()


# They are kept, since only at first can the frozen values be read. `recompile` makes new overloads.
_versions: WeakKeyDictionary[Any, dict[Any, tuple[Any, _Version]]] = WeakKeyDictionary()


def _known(dispatcher: Any, kinds: tuple[Any, ...]) -> _Version | None:
    compiled, version = _versions.get(dispatcher, {}).get(kinds, (MISSING, None))
    return version if compiled is dispatcher.overloads.get(kinds) else None


def _version(dispatcher: Any, kinds: tuple[Any, ...], fresh: set[tuple[Any, Any]]) -> _Version:
    if (version := _known(dispatcher, kinds)) is None:
        version = _Version(dispatcher, kinds, fresh)
        _versions.setdefault(dispatcher, {})[kinds] = dispatcher.overloads[kinds], version
    return version


def _compiled_for(dispatcher: Any, kinds: tuple[Any, ...]) -> _Version:
    with event.install_recorder("numba:compile") as recorder:
        dispatcher.typingctx.refresh()
        signature = numba.typeof(dispatcher).get_call_type(dispatcher.typingctx, kinds, {})
    if signature is None:
        raise Differs("none of its signatures fits the call")
    fresh = {(seen.data["dispatcher"], tuple(seen.data["args"])) for _, seen in recorder.buffer}
    return _version(dispatcher, tuple(signature.args), fresh)


def _kinds(dispatcher: Any, signature: inspect.Signature, args: Any, named: Any) -> tuple[Any, ...]:
    given = signature.bind(*args, **named).arguments
    if any(each.kind is each.VAR_POSITIONAL for each in signature.parameters.values()):
        raise Differs("it takes `*args`")
    for value in given.values():
        if type(value) is Generator:
            raise Differs("it is given a seeded generator")
        if type(value) is list and len(set(map(kind_of, value))) > 1:
            raise Differs("it is given a list of mixed types")
    return tuple(
        natively(dispatcher.typeof_pyval, dummy(given[name]))
        if name in given
        else types.Omitted(each.default)
        for name, each in signature.parameters.items()
    )


def _unfollowed(name: str, error: Exception) -> NoReturn:
    cause = error if isinstance(error, Differs) else f"compiling this call raises {type(error).__name__}"
    refuse(f"Numba's `{name}` is not followed, since {cause}; use method='audit'")


def _stand_in(session: Session, dispatcher: Any) -> Callable[..., Any]:
    signature, name = inspect.signature(dispatcher.py_func), dispatcher.py_func.__name__
    versions: dict[Any, _Version] = {}
    generators = session.guards.generators
    sources = Sources(generators.new_state(), random.SystemRandom(), generators.other_globals)

    def version_for(args: Any, named: Any) -> _Version:
        try:
            if (kinds := _kinds(dispatcher, signature, args, named)) not in versions:
                # The compiler tells NumPy's functions by their identity, so it must see no stand-in.
                with session.importing(lambda _: None), unwatched():
                    versions[kinds] = _compiled_for(dispatcher, kinds)
        except Exception as error:
            _unfollowed(name, error)
        return versions[kinds]

    def compiled(*args: Any, **named: Any) -> Any:
        if not analysing():
            return dispatcher(*args, **named)
        active()
        (version := version_for(args, named)).require_unchanged()

        def trial() -> Trial:
            placed, keyed, legacy = ideal.own(list(args)), ideal.own(named), dict[Generator, Sources]()

            def law(rng: Generator) -> Any:
                if rng not in legacy:
                    legacy[rng] = Sources(RandomState(rng.bit_generator), random.Random(rng.bytes(16)))
                return ideal.repeated(partial(followed, version, legacy[rng]), placed, keyed, rng)

            return Trial(partial(ideal.repeated, dispatcher, placed, keyed), law, _SAMPLES)

        ideal.stand_for(f"Numba's compiled `{name}`", trial)
        return followed(version, sources, *args, **named)

    def followed(version: _Version, sources: Sources, /, *args: Any, **named: Any) -> Any:
        return version.program.run(sources, in_order(signature, args, named))

    vars(compiled).update({_COMPILED: dispatcher, "__signature__": signature, "py_func": dispatcher.py_func})
    return compiled


def adapt(session: Session) -> None:
    made: dict[int, Callable[..., Any]] = {}

    def rule(value: Any) -> Any:
        if type(value) is not CPUDispatcher:
            return None
        return made.get(id(value)) or made.setdefault(id(value), _stand_in(session, value))

    session.patches.rules.append(rule)
