"""The one pool: running tasks here, in threads, in local processes or on a Dask cluster, in time."""

from __future__ import annotations

import io
import math
import multiprocessing
import numbers
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any

import cloudpickle
from numpy.random import SeedSequence

from exactdp.engine.calling import copied, holds_a_label
from exactdp.engine.errors import TimedOut, UsageError, WorkerDied
from exactdp.engine.state.reach import Reach
from exactdp.engine.state.seeds import was_unpickled
from exactdp.engine.support import deadline
from exactdp.engine.support.origins import is_installed, package_of

_IN_FLIGHT = 256
MOST_JOBS = 256


def _own_modules(reach: Reach) -> list[ModuleType]:
    """The user's modules that the mechanism reaches. A worker may lack them, or have an older copy."""
    names = [space.get("__name__") for space in reach.namespaces.values()] + [
        c.__module__ for c in reach.classes
    ]
    skipped = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    own = (str(n) for n in dict.fromkeys(names) if package_of(n) not in skipped and not is_installed(n))
    return [module for module in map(sys.modules.get, own) if module and hasattr(module, "__file__")]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if type(value) is random.SystemRandom:  # It has no state to copy, and refuses to be pickled.
            return random.SystemRandom, ()
        if type(value) is SeedSequence and not was_unpickled(value):  # It must not pass for a stored one.
            return partial(SeedSequence, **value.state), ()
        return super().reducer_override(value)


def _dumps(value: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _packed(value: Any, modules: list[ModuleType]) -> bytes:
    """With the code of these modules copied in."""
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return _dumps(value)
    except Exception as error:
        raise UsageError(
            f"the mechanism or its input cannot be sent to a worker ({error}); "
            "build native objects inside the function, or leave out `executor`"
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _by_name(value: Any) -> bytes | None:
    """With the user's code as names for the worker to import, if it has names."""
    try:
        return pickle.dumps(value)
    except Exception:
        return None


def _parcels(
    bound: partial[Any], tasks: Sequence[tuple[Any, ...]], analyses: bool
) -> Iterator[tuple[bytes, bytes]]:
    """A function and its arguments for each task. What both hold must stay one object, for `is`."""
    reach = Reach(*bound.args)
    together = holds_a_label(tasks, reach)
    named = None if analyses or together else _by_name(bound)
    modules = [] if named else _own_modules(reach)
    if together:
        return ((_packed(partial(bound, *copied(task, *bound.args)), modules), _dumps(())) for task in tasks)
    function = named or _packed(bound, modules)
    return ((function, _packed(task, modules)) for task in tasks)


def _run_packed(path: list[str], function: bytes, arguments: bytes, timeout: float) -> bytes:
    sys.path += [folder for folder in path if folder not in sys.path]
    try:
        work, given = pickle.loads(function), pickle.loads(arguments)
    except Exception as error:
        raise UsageError(
            f"a worker cannot load the mechanism ({error!r}); install what it imports there"
        ) from None
    with deadline.limit(timeout):
        return _dumps(work(*given))


def _result(future: Future[Any]) -> Any:
    left = deadline.remaining()
    try:
        return future.result(None if left == math.inf else left)
    except (TimeoutError, TimedOut):
        raise deadline.timed_out() from None


def _in_order(futures: Iterator[Future[Any]]) -> Iterator[Any]:
    """The results, with only so many tasks submitted ahead. A failure cancels those that have not begun."""
    waiting: deque[Future[Any]] = deque()
    try:
        for future in futures:
            waiting.append(future)
            deadline.check()
            if len(waiting) >= _IN_FLIGHT:
                yield _result(waiting.popleft())
        while waiting:
            yield _result(waiting.popleft())
    except Exception as error:
        if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
            raise WorkerDied(
                "a worker process died; run without `executor` to see whether the mechanism ends it, "
                'and in a script put the call under `if __name__ == "__main__":`'
            ) from None
        raise
    finally:
        for future in waiting:
            future.cancel()


class Workers:
    """Where tasks run. `remote` if that is in other processes."""

    def __init__(self, executor: Executor | None) -> None:
        self._executor = executor
        self.remote = executor is not None and not isinstance(executor, ThreadPoolExecutor)

    def local(self) -> Workers:
        """This process."""
        return Workers(None)

    def map(
        self,
        work: Callable[..., Any],
        subject: Callable[..., Any],
        tasks: Sequence[tuple[Any, ...]],
        *,
        analyses: bool = True,
    ) -> Iterator[Any]:
        """`work(subject, *task)` for each task, in order, within the time limit.

        Args:
            analyses: Whether the work runs under the engine. A process runs one analysis at a time, so
                threads are then left idle, and workers get a copy of the user's modules as they now are.
                Otherwise workers import those modules where they can.
        """
        executor, bound = self._executor, partial(work, subject)
        if executor is None or (analyses and not self.remote):
            for task in tasks:
                deadline.check()
                yield bound(*task)
        elif not self.remote:
            yield from _in_order(executor.submit(bound, *task) for task in tasks)
        else:
            futures = (
                executor.submit(_run_packed, list(sys.path), *parcel, deadline.remaining())
                for parcel in _parcels(bound, tasks, analyses)
            )
            yield from map(pickle.loads, _in_order(futures))


def _check_executor(executor: Any) -> None:
    counted = isinstance(executor, numbers.Integral) and not isinstance(executor, bool)
    if not (executor is None or hasattr(executor, "submit") or (counted and 1 <= executor <= MOST_JOBS)):
        raise UsageError(
            f"executor must be a number of processes from 1 to {MOST_JOBS}, a concurrent.futures executor "
            f"or a Dask client, not {executor!r}"
        )


@contextmanager
def local_processes(count: int, start: Callable[[], None] | None = None) -> Iterator[Executor]:
    """New processes, not forks: a fork would copy the state of every native generator.

    Each calls `start` first.
    """
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), start)
    try:
        yield pool
    finally:
        processes = list((pool._processes or {}).values())
        pool.shutdown(wait=False, cancel_futures=True)
        for process in processes:  # One may be stuck in native code, past the time limit.
            process.kill()
            process.join()


@contextmanager
def workers_of(executor: Any) -> Iterator[Workers]:
    _check_executor(executor)
    if not isinstance(executor, numbers.Integral):
        yield Workers(executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor)
    elif executor == 1:
        yield Workers(None)
    else:
        with local_processes(int(executor)) as pool:
            yield Workers(pool)
