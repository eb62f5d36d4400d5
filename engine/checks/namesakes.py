"""Code that changes its input, and may also know that input by name.

Each run gets a copy of the input. So a real call would read its own change back under the name, and a run
would not.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np

from exactdp.engine.calling import Mechanism, caller
from exactdp.engine.session import call_plainly
from exactdp.engine.state import readers
from exactdp.engine.state.natives import native_base
from exactdp.engine.state.reach import Part, Reach
from exactdp.engine.state.snapshot import Snapshot, name_of
from exactdp.engine.support.signals import Refusal


def _form(part: Part) -> Hashable:
    """Equal for containers that may hold the same. None for anything else."""
    if part.reader in (readers.TABLE, readers.ARRAY):
        return part.reader, part.holder.shape
    base = native_base(type(part.holder))  # A subclass may give any name a meaning of its own.
    if part.reader is not readers.BY_BASE.get(base) or not hasattr(base, "__len__"):
        return None
    return part.reader, base.__len__(part.holder)


def require_none(mechanism: Mechanism, copiers: Iterable[Callable[[], Any]], reach: Reach) -> None:
    """Call it under `plain_calls`. `reach` takes in all that the mechanism can reach."""
    forms = set(map(_form, reach.parts)) - {None}
    call, rng = caller(mechanism), np.random.default_rng(0)
    for fresh in copiers if forms else ():
        own = Reach(data := fresh())
        shared = {id(part): form for part in own.parts if (form := _form(part)) in forms}
        if not shared:
            continue
        before = Snapshot(own)
        call_plainly(partial(call, data, rng))
        changes = [(shared[id(part)], copy) for part, copy in before.changes() if id(part) in shared]
        for known in Reach(mechanism).parts if changes else ():
            if id(known.holder) not in own.by_id and any(
                form == _form(known) and known.reader.same(known.holder, copy) for form, copy in changes
            ):
                raise Refusal(
                    f"the code changes its input, which may be the object that it also reads as "
                    f"{name_of(known)}; change a copy, or use the argument alone{known.use or ''}"
                )
