"""The one time limit. The engine's loops check it; the user's code and long computations are interrupted.

Each thread has its own limit. A limit inside another never ends later than the outer one.
"""

import ctypes
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, TypeVar

from exactdp.engine.errors import TimedOut
from exactdp.engine.support import interrupts, waits
from exactdp.engine.support.signals import Expired, is_plumbing

_Result = TypeVar("_Result")

_now = time.monotonic
_REPEAT = 0.05
_FOREVER = 1e8  # seconds, beyond which timers overflow


@dataclass(frozen=True)
class Deadline:
    """When a limit ends, and how many seconds it was given."""

    end: float = math.inf
    seconds: float = math.inf

    def remaining(self) -> float:
        """Seconds, which are 0 once it has passed and infinite if there is no limit."""
        left = self.end - _now()
        return math.inf if left > _FOREVER else max(left, 0.0)

    def milliseconds(self) -> int:
        """What remains, as a solver takes it."""
        return max(1, math.ceil(min(1000 * self.remaining(), 2**31)))

    def error(self) -> TimedOut:
        return TimedOut(f"the time limit of {self.seconds:g} s passed; raise `timeout` or use smaller inputs")


class _Clock(threading.local):
    """A thread's limit, and whether what it now runs may be interrupted."""

    deadline = Deadline()
    in_user_code = False
    computing = False


clock = _Clock()


def after(seconds: float | None) -> Deadline:
    """That long from now, or the limit in force if it is sooner."""
    if seconds is None or (end := _now() + float(seconds)) >= clock.deadline.end:
        return clock.deadline
    return Deadline(end, float(seconds))


@contextmanager
def limit(seconds: float | Deadline | None) -> Iterator[None]:
    """Start the clock. A `Deadline` carries a limit over from another thread."""
    outer = clock.deadline
    with interrupts.honoured(lambda: clock.in_user_code or clock.computing):
        try:
            clock.deadline = seconds if isinstance(seconds, Deadline) else after(seconds)
            yield
        finally:
            clock.deadline = outer


def remaining() -> float:
    return clock.deadline.remaining()


def timed_out() -> TimedOut:
    return clock.deadline.error()


def check() -> None:
    """Raise TimedOut if the limit has passed, or KeyboardInterrupt if Ctrl-C was pressed."""
    if interrupts.state.due:
        interrupts.deliver()
    if _now() >= clock.deadline.end:
        raise timed_out()


@contextmanager
def holding(lock: "threading.RLock") -> Iterator[None]:
    """Hold the lock, waiting no longer than the limit for it."""
    left = remaining()
    if not lock.acquire(timeout=-1 if left == math.inf else left):
        raise timed_out()
    try:
        yield
    finally:
        lock.release()


def _raise_again(frame: FrameType, event: str, argument: Any) -> Any:
    if event == "line" and clock.in_user_code:
        raise Expired
    return _raise_again


def _ring(number: int, frame: FrameType | None) -> None:
    if interrupts.is_fragile(frame):
        return  # It rings again.
    if not clock.in_user_code:
        if clock.computing:
            raise Expired
        return
    # A bare `except:` would swallow the signal, so raise it again on the handler's first line.
    while frame is not None and frame.f_code.co_name != "_call_user_code":
        if not is_plumbing(frame):
            frame.f_trace = _raise_again
        frame = frame.f_back
    sys.settrace(lambda *_: None)
    raise Expired


@contextmanager
def _alarm(delay: float) -> Iterator[None]:
    tracer, started = sys.gettrace(), _now()
    handler = signal.signal(signal.SIGALRM, _ring)
    outer, interval = signal.setitimer(signal.ITIMER_REAL, delay, _REPEAT)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL if handler is None else handler)
        if outer:
            signal.setitimer(signal.ITIMER_REAL, max(outer - (_now() - started), 1e-3), interval)
        if sys.gettrace() is not tracer:
            sys.settrace(tracer)


@contextmanager
def _watchdog(delay: float) -> Iterator[None]:
    target, finished = ctypes.c_ulong(threading.get_ident()), threading.Event()
    watched = vars(clock)

    def watch() -> None:
        wait = delay
        while not finished.wait(wait):
            if watched.get("in_user_code") or watched.get("computing"):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(target, ctypes.py_object(Expired))
            wait = _REPEAT

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _has_alarm() -> bool:
    return threading.current_thread() is threading.main_thread() and hasattr(signal, "setitimer")


def _patience() -> float:
    """How long the code that this thread now runs may wait."""
    return remaining() if clock.in_user_code else math.inf


@contextmanager
def _timer() -> Iterator[None]:
    outer, delay = clock.computing, max(remaining(), 1e-3)
    try:
        clock.computing = False
        with ExitStack() as stack:
            if delay < math.inf:
                stack.enter_context((_alarm if _has_alarm() else _watchdog)(delay))
            yield
    finally:
        clock.computing = outer


@contextmanager
def interrupting() -> Iterator[None]:
    """While the block runs, user code that is still running at the limit gets `Expired` raised in it."""
    with ExitStack() as stack:
        stack.enter_context(_timer())
        if not _has_alarm() and remaining() < math.inf:
            stack.enter_context(waits.cut_short(_patience))
        yield


def bounded(work: Callable[..., _Result], *arguments: Any) -> _Result:
    """`work(*arguments)`, stopped wherever it is at the limit. It must have nothing to undo."""
    check()
    try:
        with interrupts.put_off(), _timer():
            try:
                clock.computing = True
                check()
                return work(*arguments)
            finally:
                clock.computing = False
    except Expired:
        raise timed_out() from None
