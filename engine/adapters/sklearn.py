"""scikit-learn's checks of arrays that may hold noise. Each path is run again on the real ones."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import numpy as np

from exactdp.engine.arrays import arrays, calls
from exactdp.engine.arrays.arrays import NoisyArray, dummy, has_symbols, objects
from exactdp.engine.symbolic.arithmetic import may_not_be_finite
from exactdp.engine.symbolic.run import here, refuse
from exactdp.engine.symbolic.values import force

if TYPE_CHECKING:
    from exactdp.engine.session import Session


def _checking(real: Callable[..., Any], looks: bool = True) -> Callable[..., Any]:
    """A function that makes an array of its argument. If it `looks`, that is to see that it is finite."""

    @wraps(real)
    def check(*args: Any, **options: Any) -> Any:
        array = args[0] if args else None
        noisy = isinstance(array, np.ndarray | list | tuple) and has_symbols(array)
        if here.run is None:
            return real(*args, **options)
        if not (noisy or type(array) is NoisyArray):
            made = real(*args, **options)
            return arrays.storable(made, 3) if looks and type(array) in (list, tuple) else made
        plain = dummy(array)
        if not noisy:
            result = real(plain, *args[1:], **options)
        elif options.get("ensure_non_negative") or (
            looks and any(may_not_be_finite(force(x)) for x in objects(array).flat)
        ):
            refuse(f"`{real.__name__}` may reject these noisy values; clip them, or check them beforehand")
        else:
            # Its errors quote the values.
            result = calls.modelled(real.__name__, real, plain, *args[1:], **options)
        if result is plain:
            return array
        if type(array) is NoisyArray and np.may_share_memory(result, plain):
            return array.reshape(result.shape)
        if not noisy:
            return arrays.storable(result, 3)
        if result.dtype not in (np.float64, np.asarray(plain).dtype):
            refuse(f"`{real.__name__}` casts noisy values to {result.dtype}; round them first")
        items = arrays.laid_out(objects(array).reshape(result.shape).copy(), result)
        return items.view(NoisyArray).astype(result.dtype)

    return check


def _on_plain_labels(real: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only reads its arrays of labels."""

    @wraps(real)
    def read(*args: Any, **options: Any) -> Any:
        return real(*(args if here.run is None else arrays.settled(args, "used as a label")), **options)

    return read


def adapt(session: Session) -> None:
    validation = sys.modules["sklearn.utils.validation"]
    for name in ("check_array", "column_or_1d"):
        session.patches.replace(validation, name, _checking(getattr(validation, name)))
    if (numpy := sys.modules.get("sklearn.externals.array_api_compat.numpy")) is not None:
        session.patches.replace(numpy, "asarray", _checking(numpy.asarray, looks=False))
    if (labels := sys.modules.get("sklearn.utils.multiclass")) is not None:
        for name in ("type_of_target", "unique_labels"):
            session.patches.replace(labels, name, _on_plain_labels(getattr(labels, name)))
