"""Stand-ins that pass for native classes, which cannot be patched, and for functions."""

import inspect
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

CLASS_IS_ASKED = "the exact class of a generator is asked for; use `isinstance`"

_Function = TypeVar("_Function")


def named_as(real: Any, stand_in: _Function) -> _Function:
    """The function, with the name and the signature of the real one."""
    for name in ("__name__", "__qualname__"):
        with suppress(AttributeError):
            setattr(stand_in, name, getattr(real, name))
    with suppress(TypeError, ValueError):
        stand_in.__signature__ = _signature(real)  # type: ignore[attr-defined]
    return stand_in


_signature = lru_cache(maxsize=1024)(inspect.signature)


class LikeReal(type):
    """Makes a stand-in pass for the class that it holds as `real`."""

    real: type

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.real, name)

    def __call__(cls, *args: Any, **named: Any) -> Any:
        return cls.real(*args, **named)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.real)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.real)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.real

    def __hash__(cls) -> int:
        return hash(cls.real)
