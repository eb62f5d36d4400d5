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
from exactdp.engine.state.reach import Part, Reach
from exactdp.engine.state.snapshot import Snapshot, name_of
from exactdp.engine.support.signals import Refusal

_OF_DATA = (readers.TABLE, *readers.BY_BASE.values())


def _form(part: Part) -> Hashable:
    """Equal for containers that may hold the same. None for anything else."""
    holder = part.holder
    if part.reader not in _OF_DATA or not hasattr(holder, "__len__"):
        return None
    return part.reader, holder.shape if hasattr(holder, "shape") else len(holder)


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
