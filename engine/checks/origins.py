"""Where the exceptions on a path come from, for a path that no rerun on plain numbers can follow."""

from __future__ import annotations

from functools import partial

from exactdp.engine.capture.suspects import Suspects
from exactdp.engine.session import Body, Session
from exactdp.engine.support.signals import Refusal, Restart
from exactdp.engine.symbolic.run import Run


def require_own_exceptions(session: Session, body: Body, run: Run) -> None:
    """Refuse if the user's code meets an exception that a stand-in could be the cause of."""
    suspects = Suspects(in_libraries=True)
    session.execute(run.again(), partial(suspects.during, body))
    if suspects.first and (session.shadows.raise_to(1) or session.shadows.raise_to(2)):
        raise Restart
    if suspects.first:
        raise Refusal(
            f"on a path too narrow for floats to follow, the code meets a {suspects.first} that real noise "
            "might not raise; keep noisy values to arithmetic, comparisons and NumPy's basic functions"
        )
