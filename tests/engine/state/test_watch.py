"""State that a call leaves behind must not matter to any later call."""

import collections
import contextvars
import csv
import dataclasses
import decimal
import functools
import io
import logging
import types

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.preprocessing import MinMaxScaler

import exactdp as dp
from exactdp.engine.state import reach


def check(mechanism):
    return dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact")


def stores():
    """Each keeps the first value that it is given, and returns it."""
    scaler, text, masked = MinMaxScaler(), io.StringIO(), np.ma.masked_all(1)
    labels, cells, box = pd.Categorical([None], [0, 1]), pd.Series([[]]), np.array([None, []], object)
    table, ordered = pd.DataFrame({"a": [0]}), collections.OrderedDict(a=0, b=0, c=0)

    cached, logger = functools.lru_cache(maxsize=1)(lambda: {}), logging.getLogger("test_watch")
    cached()
    variable = contextvars.ContextVar("variable", default={})  # noqa: B039

    def in_a_setting(bit):
        if pd.get_option("display.precision") == 6:
            pd.set_option("display.precision", bit)
        return pd.get_option("display.precision")

    def in_the_precision(bit):
        context = decimal.getcontext()
        context.prec = min(context.prec, 10 + bit) if context.prec > 11 else context.prec
        return context.prec

    def in_the_order(bit):
        if next(reversed(ordered)) == "c":
            ordered.move_to_end("ab"[bit])
        return next(reversed(ordered))

    return {
        "estimator": lambda bit: int(
            (scaler if vars(scaler).get("data_max_") else scaler.fit([[bit + 1]])).data_max_[0]
        ),
        "text": lambda bit: (text.tell() or text.write(str(bit)), text.getvalue())[1],
        "mask": lambda bit: (masked.mask[0] and masked.__setitem__(0, bit), int(masked[0]))[1],
        "categories": lambda bit: (labels.isna()[0] and labels.__setitem__(0, bit), int(labels[0]))[1],
        "cell": lambda bit: (cells[0] or cells[0].append(bit), cells[0][0])[1],
        "element": lambda bit: (box[1] or box[1].append(bit), box[1][0])[1],
        "attrs": lambda bit: table.attrs.setdefault("first", bit),
        "library": lambda bit: vars(np.linalg).setdefault("first", bit),
        "library's class": lambda bit: (
            getattr(pd.Series, "kept", None) or setattr(pd.Series, "kept", bit + 1) or bit + 1
        ),
        "cache": lambda bit: cached().setdefault("first", bit),
        "cache's attribute": lambda bit: vars(cached).setdefault("first", bit),
        "private": lambda bit: vars(table).setdefault("_first", bit),
        "axis": lambda bit: table.columns.name or setattr(table.columns, "name", bit + 1) or bit + 1,
        "logger": lambda bit: logger.level or logger.setLevel(bit + 1) or bit + 1,
        "fetched logger": lambda bit: vars(logging.getLogger("fetched")).setdefault("first", bit),
        "default": lambda bit: variable.get().setdefault("first", bit),
        "setting": in_a_setting,
        "precision": in_the_precision,
        "order": in_the_order,
    }


@pytest.mark.parametrize("name", stores())
def test_a_first_value_is_noticed_wherever_it_is_kept(name):
    store = stores()[name]

    def mechanism(bit, rng):
        return store(bit) if rng.random() < 1e-12 else None if rng.random() < 0.5 else 2

    assert [check(mechanism).verdict for _ in range(2)] == ["undecided"] * 2
    assert "first" not in vars(np.linalg) and "kept" not in vars(pd.Series)
    assert pd.get_option("display.precision") == 6 and decimal.getcontext().prec == 28


def test_switches_that_no_object_holds_are_put_back():
    def mechanism(bit, rng):
        logging.disable(logging.WARNING)
        special.seterr(singular="warn")
        csv.field_size_limit(999)
        return bit + rng.laplace()

    before = logging.root.manager.disable, special.geterr(), csv.field_size_limit()
    assert check(mechanism).verdict == "holds"
    assert (logging.root.manager.disable, special.geterr(), csv.field_size_limit()) == before


def counters():
    """Each counts a call, and returns the count."""
    box, counts, plain, log, recent = (
        types.SimpleNamespace(calls=0),
        collections.Counter(),
        {},
        [],
        collections.deque(),
    )
    cells, answers, tickets = np.zeros(2), {}, set()

    def in_an_array():
        cells[1] += 1
        return cells[1]

    cell, nested, series = [0], {}, pd.Series([0])

    def in_a_cell():
        cell[0] += 1
        return cell[0]

    def made_on_first_use():
        nested.setdefault("user", {"calls": 0})["calls"] += 1
        return nested["user"]["calls"]

    def in_a_series():
        series[0] += 1
        return series[0]

    def in_a_default(history=[]):  # noqa: B006
        history.append("call")
        return len(history)

    def replaced():
        box.budget = dataclasses.replace(box.budget, calls=box.budget.calls + 1)
        return box.budget.calls

    box.budget = dataclasses.make_dataclass("Budget", ["calls"], frozen=True)(0)

    def rebound(step):
        box.spent = getattr(box, "spent", step) + step
        return len(box.spent)

    return [
        in_an_array,
        in_a_cell,
        made_on_first_use,
        in_a_series,
        lambda: setattr(box, "calls", box.calls + 1) or box.calls,
        lambda: counts.update(["calls"]) or counts["calls"],
        lambda: plain.update(calls=plain.get("calls", 0) + 0.5) or plain["calls"],
        lambda: log.append("call") or len(log),
        lambda: recent.append("call") or len(recent),
        lambda: answers.update({len(answers): "call"}) or len(answers),
        lambda: tickets.add(object()) or len(tickets),
        in_a_default,
        replaced,
        *(functools.partial(rebound, step) for step in ([1.0], (1.0,), "text")),
    ]


@pytest.mark.parametrize("index", range(len(counters())))
def test_a_count_may_be_kept_but_must_decide_nothing(index):
    count = counters()[index]
    assert check(lambda x, rng: x + rng.laplace() * (count() < 10**9)).verdict == "undecided"
    if index < 7:
        assert check(lambda x, rng: (count(), x + rng.laplace())[1]).verdict == "holds"


def test_a_cache_and_a_scratch_array_count_nothing():
    squares, scratch = {}, np.zeros(2)

    def release(x, rng):
        scratch[:] = x, squares.setdefault(x, x * x)
        return scratch.mean() + rng.laplace()

    assert check(release).verdict == "holds"


def test_a_change_that_is_undone_by_the_last_call():
    last = {"bit": 1}

    def mechanism(bit, rng):
        changed, last["bit"] = last["bit"] != bit, bit
        return (rng.random() < 0) and changed

    def remembering(bit, rng):
        if rng.random() < 1e-12:
            kept, last["bit"] = last["bit"], bit
            return kept
        return 2

    assert check(mechanism).verdict == "holds"
    assert check(remembering).verdict == "undecided"


@dataclasses.dataclass
class Result:
    noisy: float

    def error(self):
        return self.noisy - TRUTH.get("count", 0)


TRUTH = {}


def test_an_output_that_shows_state():
    def on_its_class(count, rng):
        Result.count = count
        return Result(noisy=count + rng.laplace())

    def through_a_method(count, rng):
        TRUTH["count"] = count
        return Result(noisy=count + rng.laplace())

    assert check(on_its_class).verdict == check(through_a_method).verdict == "undecided"
    assert check(lambda count, rng: Result(noisy=count + rng.laplace())).verdict == "holds"


def test_a_stale_entry_of_a_cache_counts():
    epsilon = {0: 10, 1: 1}
    scale = functools.cache(lambda key: 1 / epsilon[key])
    scale(0)
    epsilon[0] = 1
    assert check(lambda x, rng: x + rng.laplace(scale=min(scale(0), scale(1)))).verdict == "undecided"


def test_too_much_state_to_watch(monkeypatch):
    table = [[row] for row in range(2000)]
    monkeypatch.setitem(reach.Reach.__init__.__kwdefaults__, "most", 1000)
    report = check(lambda x, rng: x + rng.laplace(scale=table[1][0]))
    assert report.verdict == "undecided" and "too many to watch" in report.reason


def test_a_count_that_is_read_by_another_route(tmp_path):
    history, cached, path = [], functools.cache(lambda x: x), tmp_path / "ledger"
    note, length = history.append, functools.partial(len, history)
    with open(path, "w") as ledger:
        for count in (
            lambda: history.append(1) or length(),
            lambda: note(1) or len(history),
            lambda: cached(1) and cached.cache_info().hits,
            lambda: ledger.write("call") and path.stat().st_size,
        ):
            assert check(lambda x, rng, c=count: x + rng.laplace() * (c() < 10**9)).verdict == "undecided"


def test_a_counter_on_a_logger_that_the_call_fetches():
    def mechanism(x, rng):
        logger = logging.getLogger("counted releases")
        logger.calls = getattr(logger, "calls", 0) + 1
        return x + rng.laplace() if logger.calls < 10**5 else x

    assert "earlier calls" in dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").reason
    assert not hasattr(logging.getLogger("counted releases"), "calls")
