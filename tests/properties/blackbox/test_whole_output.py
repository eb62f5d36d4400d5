"""An audit that passes has looked at every part of the output, and at every pair."""

import base64
import datetime
import itertools
import json
import pickle
import struct
import subprocess
import sys
import time
import uuid
import zlib

import numpy as np
import pandas as pd
import pytest

import exactdp as dp
from exactdp.properties.blackbox import screening
from exactdp.properties.blackbox.pieces import MOST_READ

TICKS = itertools.count(1_700_000_000_000)


def letters(rng):
    return "".join(map(chr, rng.integers(97, 123, rng.integers(1, 9))))


def amid(value, rng, length=30):
    return [
        *rng.normal(size=rng.integers(length)).tolist(),
        value,
        *rng.normal(size=rng.integers(length)).tolist(),
    ]


def in_vector(value, rng):
    values = rng.standard_cauchy(1500)
    values[1400] = value
    return values


def counts(value, rng):
    return {f"k{i}": value if i == 7 else noise for i, noise in enumerate(rng.laplace(0.5, size=40).tolist())}


def side(value):
    return int(value > 0.5)


# Ways to release a number, among other things that vary.
CARRIERS = {
    "JSON with a clock": lambda v, rng: json.dumps({"at": datetime.datetime.now().isoformat(), "count": v}),
    "JSON with seconds": lambda v, rng: json.dumps({"at": time.strftime("%F %T"), "count": v}),
    "fields with a counter": lambda v, rng: {"at": next(TICKS), "id": str(uuid.uuid4()), "count": v},
    "word beside noise": lambda v, rng: f"{['flu', 'hiv'][side(v)]}: {rng.laplace():.6f}",
    "inside a word": lambda v, rng: letters(rng) + ["flu", "hiv"][side(v)] + letters(rng),
    "after a label": lambda v, rng: f"{amid(0, rng, 4)} total={v} {amid(0, rng, 4)}",
    "difference in text": lambda v, rng: f"{(mask := rng.normal(scale=1e4)) + v} {mask}",
    "packed": lambda v, rng: rng.bytes(3) + struct.pack(">d", 1000 + v) + rng.bytes(3),
    "pickled": lambda v, rng: pickle.dumps({"count": 1000.0 + v}),
    "base 64": lambda v, rng: base64.b64encode(rng.bytes(4) + bytes([side(v)]) + rng.bytes(4)).decode(),
    "huge integer": lambda v, rng: 10**40 + round(v * 10**6),
    "middle bit": lambda v, rng: int(rng.integers(2**60)) << 100 | side(v) << 70 | int(rng.integers(2**60)),
    "parity": lambda v, rng: 2 * int(rng.integers(10**4)) + side(v),
    "fraction": lambda v, rng: int(rng.integers(10**6)) + side(v) / 2,
    "long vector": in_vector,
    "many shapes": lambda v, rng: amid(float(side(v)), rng),
    "key among many": lambda v, rng: {**{letters(rng): 0.5 for _ in range(rng.integers(6))}, "COUNT": v},
    "sorted by count": lambda v, rng: dict(sorted(counts(v, rng).items(), key=lambda item: item[1])),
    "shuffled pairs": lambda v, rng: rng.permutation(
        [(i, side(x)) for i, x in enumerate(counts(v, rng).values())]
    ),
    "late column": lambda v, rng: [*map(str, rng.integers(3, size=40)), "01"[side(v)], rng.random()],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CARRIERS)
def test_a_leak_is_found_wherever_it_is_written(name):
    def mechanism(x, rng):
        return CARRIERS[name](x + rng.laplace(scale=0.01), rng)

    report = dp.verify(mechanism, [(0, 1)], epsilon=1, method="audit", samples=600)
    assert report.verdict == "violated", report
    rng = np.random.default_rng(5)
    hits = [sum(report.witness.event(mechanism(x, rng)) for _ in range(20)) for x in report.witness.pair]
    assert hits[0] >= 10 and hits[1] <= 2, report


@pytest.mark.parametrize("name", sorted(CARRIERS.keys() - {"long vector", "many shapes"}))
def test_the_same_output_with_enough_noise_passes(name):
    def mechanism(x, rng):
        return CARRIERS[name](x + rng.laplace(), rng)

    report = dp.verify(mechanism, [(0, 1)], epsilon=1, method="audit", samples=450)
    assert report.clean, report


def test_a_thin_leak_over_a_long_vector_is_summed():
    noisy = dp.batched(lambda x, size, rng: x + rng.normal(scale=10, size=(size, 2000)))
    assert dp.audit(noisy, [(0, 1)], samples=450).epsilon_lower > 2.5


@pytest.mark.parametrize(
    ("mechanism", "part"),
    [
        (lambda x, rng: zlib.compress(str(amid(0, rng, 5)).encode()), "output, which is encoded"),
        (lambda x, rng: {"log": "-" * MOST_READ + " 0"}, "characters of output['log']"),
    ],
)
def test_a_part_that_cannot_be_examined_is_named_and_fails(mechanism, part):
    report = dp.verify(mechanism, [(0, 1)], epsilon=0.1, method="audit", samples=60)
    assert (report.verdict, report.clean) == ("undecided", False) and part in report.reason


@pytest.mark.slow
def test_one_leaking_pair_among_hundreds_is_found():
    noisy = dp.batched(lambda x, size, rng: x + (x == 217) * 30 + rng.laplace(size=size))
    pairs = [(x, x + 0.5) for x in range(300)]
    report = dp.verify(noisy, pairs, epsilon=1, method="audit")
    assert report.verdict == "violated" and set(report.witness.pair) == {217, 217.5}


def test_the_screen_keeps_equal_values_together():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, 500, 3)).astype(float)
    a[:40, 1] = 0.5
    ratios, alone = screening.screened(a, b)
    assert alone.tolist() == [0, 40, 0] and ratios[1] > 1 > 0 > max(ratios[0], ratios[2])


def labelled(x, rng):
    return f"{x}: {rng.laplace():.6f}"


def test_the_script_confirms_an_event_in_a_text(tmp_path):
    witness = pickle.loads(pickle.dumps(dp.audit(labelled, [("flu", "hiv")], samples=300).witness))
    assert "word" in str(witness.event) and witness.event(f"{witness.pair[0]}: 1.5")
    (tmp_path / "confirm.py").write_text(witness.script)
    run = subprocess.run([sys.executable, "confirm.py", "200"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and "(200 of 200)" in run.stdout, run.stdout + run.stderr


@pytest.mark.parametrize("seed", range(3))
def test_a_private_dict_whose_keys_come_in_a_random_order_is_not_accused(seed):
    def histogram(x, rng):
        noisy = {f"k{i}": x * (i == 7) + noise for i, noise in enumerate(rng.laplace(0, 2, 10).tolist())}
        return dict(sorted(noisy.items(), key=lambda item: -item[1]))

    assert dp.verify(histogram, [(0, 1)], epsilon=1, method="audit", samples=2000, seed=seed).clean


def _table(count, shape):
    table = np.zeros(shape)
    table.flat[table.size // 3 + 1] = count
    return table


@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ((20, 20), [(20, 1)]),
        ((40, 40), [40]),
        ((900, 2), [(900, 1)]),
        ((30, 30), [30, (30, 1)]),
    ],
)
def test_noise_that_is_broadcast_over_a_large_table(shape, sizes):
    # A difference of two or four cells is the count itself, so no ε is right.
    def release(count, rng):
        return _table(count, shape) + sum(rng.laplace(scale=30, size=size) for size in sizes)

    assert dp.verify(release, [(3, 4)], epsilon=1, method="audit", samples=3000).verdict == "violated"


def test_a_large_table_with_shared_noise_on_top_of_its_own():
    def release(count, rng):
        return _table(count, (20, 20)) + rng.laplace(size=(20, 20)) + rng.laplace(scale=30, size=20)

    assert dp.verify(release, [(3, 4)], epsilon=1, method="audit", samples=3000).clean


@pytest.mark.parametrize("cells", [2, 10, 200])
@pytest.mark.parametrize(
    "spread",
    [
        lambda count, noise, cells: count * cells + noise * cells,
        lambda count, noise, cells: cells + 0.9 * count + noise,
        lambda count, noise, cells: cells + noise + count,
        lambda count, noise, cells: (cells + noise + count).tolist(),
    ],
)
def test_float32_rounding_is_no_leak_where_shared_noise_cancels(spread, cells):
    # Over the reals, the output is a function of one noisy count.
    cells = np.linspace(0.1, 30, cells, dtype=np.float32)

    def release(count, rng):
        return spread(count, rng.laplace(), cells)

    assert dp.verify(release, [(3, 4)], epsilon=1, method="audit", samples=1500).clean


@pytest.mark.parametrize("shape", [(2, 2), (20, 20)])
@pytest.mark.parametrize("count", [3, 100_000])
def test_shared_noise_still_cancels_in_float32(shape, count):
    def release(count, rng):
        return (_table(count, shape) + rng.laplace(scale=30, size=shape[0])).astype(np.float32)

    report = dp.verify(release, [(count, count + 1)], epsilon=1, method="audit", samples=3000)
    assert report.verdict == "violated"


def _two_tables():
    """They differ in one row, and each of its values and each two of them are common in both."""
    rows = [row for row in itertools.product(range(3), repeat=3) if row not in ((0, 1, 2), (2, 1, 0))]
    return tuple(np.array([own, *rows, *rows]) for own in ((0, 1, 2), (2, 1, 0)))


@pytest.mark.parametrize(
    "form",
    [
        lambda rows, rng: rows,
        lambda rows, rng: rows.T * 0.5,
        lambda rows, rng: (rows[:, :2], rows[:, 2]),
        lambda rows, rng: np.c_[rows, rng.normal(size=len(rows))],
        lambda rows, rng: np.c_[rows, rng.integers(1000, size=len(rows))],
        lambda rows, rng: [dict(zip("abc", row, strict=True)) for row in rows.tolist()],
        lambda rows, rng: pd.DataFrame(rows),
        lambda rows, rng: json.dumps(rows.tolist()),
    ],
)
@pytest.mark.slow
def test_a_raw_sample_of_rows_whose_values_are_all_common(form):
    def sample(rows, rng):
        return form(rows[rng.choice(len(rows), 13, replace=False)], rng)

    report = dp.verify(sample, [_two_tables()], epsilon=1, method="audit", samples=1500)
    assert report.verdict == "violated"
    assert "the count of the row" in str(report.witness)


def suppressed(x, rng):
    counts = np.r_[20.0 + x, np.full(14, 20.0)]
    noisy = counts + rng.laplace(scale=10, size=15)
    noisy[noisy < 20] = np.nan
    return np.append(noisy, counts.sum() - np.nansum(noisy))


def shared_among_gaps(x, rng):
    counts = 3 * np.arange(40.0) + x * (np.arange(40) == 25)
    return np.where(rng.random(40) < 0.3, np.nan, counts + rng.laplace(scale=30))


def raked(x, rng):
    table = np.full((50, 12), 50.0)
    table[[2, 5], 3] += x, -x
    noisy = table + rng.laplace(scale=4, size=table.shape)
    return noisy * table.sum(1, keepdims=True) / noisy.sum(1, keepdims=True)


def raked_by_column(x, rng):
    return raked(x, rng).T.tolist()


def rounded_noise(x, rng):
    return (37 + x) / 91 + round(rng.laplace(scale=6), 6)


def noise_on_a_grid(x, rng):
    return 0.3 * x + round(rng.laplace() * 2**20) / 2**20


def over_the_true_size(x, rng):
    return (50_000 * (997 + x) + round(rng.laplace(scale=1e5))) / (997 + x)


def beside_its_share(x, rng):
    counts = np.arange(6) + rng.laplace(scale=5, size=6)
    return counts, counts / (1000 + x)


@pytest.mark.slow
@pytest.mark.parametrize(
    "mechanism",
    [
        *(suppressed, shared_among_gaps, raked, raked_by_column),
        *(rounded_noise, noise_on_a_grid, over_the_true_size, beside_its_share),
    ],
)
def test_an_exact_total_step_or_remainder(mechanism):
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="audit", samples=900).verdict == "violated"


@pytest.mark.slow
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_public_total_that_only_rounding_moves(kind):
    def centred(x, rng):
        table = np.full((30, 6), 31.5, kind)
        table[2, :2] += x, -x
        noise = rng.laplace(scale=8, size=table.shape).astype(kind)
        return table + (noise - noise.mean(1, keepdims=True))

    assert dp.verify(centred, [(0, 1)], epsilon=1, method="audit", samples=3000).clean


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_share_of_a_public_size(kind):
    def shares(x, rng):
        count = kind(x + round(rng.laplace(scale=2)))
        return count, count / kind(997)

    assert dp.verify(shares, [(3, 4)], epsilon=1, method="audit", samples=3000).clean


def test_a_value_that_is_on_the_grid_of_its_noise():
    def count(x, rng):
        return x + round(rng.laplace(), 6)

    assert dp.verify(count, [(0, 1)], epsilon=1, method="audit", samples=20_000).clean


@pytest.mark.parametrize(
    ("step", "shift", "kind", "leaks"),
    [
        (1, 19.99, float, True),
        (11, 1, int, True),
        (0.25, 0.1, np.float32, True),
        (1, 20, float, False),
        (0.1, 0.3, float, False),
        (0.1, 0.3, np.float32, False),
    ],
)
def test_one_entry_of_many_that_leaves_the_grid_of_its_noise(step, shift, kind, leaks):
    def totals(x, rng):
        values = np.full(100, 100.0)
        values[80] += x * shift
        return np.maximum(0, values + step * np.round(rng.laplace(scale=300, size=100))).astype(kind)

    report = dp.verify(totals, [(0, 1)], epsilon=1, method="audit", samples=1500)
    assert (report.verdict == "violated", report.clean) == (leaks, not leaks)
    if leaks:
        rng = np.random.default_rng(0)
        counts = [sum(report.witness.event(totals(x, rng)) for _ in range(100)) for x in report.witness.pair]
        assert counts[0] > 3 * counts[1] + 10


def labelled_by_floats(hot, rng):
    return rng.permutation(np.column_stack([np.arange(10) / 2, 50.0 * hot[:10] + rng.normal(size=10)]))


def labelled_by_two_columns(hot, rng):
    rows = [(cell // 4, cell % 4, 50.0 * hot[cell] + rng.normal()) for cell in range(16)]
    return [rows[place] for place in rng.permutation(16)]


@pytest.mark.parametrize("table", [labelled_by_floats, labelled_by_two_columns])
def test_shuffled_rows_are_read_by_their_labels(table):
    def mechanism(x, rng):
        return table(np.isin(np.arange(16), [(1, 4), (0, 5)][x]), rng)

    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="audit", samples=900).verdict == "violated"


@pytest.mark.parametrize("start", [17 * 10**17, 2**127])
def test_one_shift_for_wide_integers(start):
    def mechanism(x, rng):
        shift = int(86400e9 * rng.standard_t(3))
        return [start + shift, start + 5 + x + shift]

    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="audit", samples=900).verdict == "violated"


def share_after_suppressed_cells(x, rng):
    count, cells = 300 + rng.laplace(scale=30), rng.laplace(size=4).tolist()
    lines = [f"region {i}: {cell:.1f}" for i, cell in enumerate(cells) if cell > 0]
    return "\n".join([*lines, f"smokers: {count:.3f} (share {count / (1000 + x):.6f})"])


def one_draw_for_a_long_file(x, rng):
    counts = np.arange(200) % 7 + x * (np.arange(200) == 150) + rng.laplace(scale=100)
    return "\n".join(f"{i},{count:.2f}" for i, count in enumerate(counts.tolist()))


@pytest.mark.parametrize("mechanism", [share_after_suppressed_cells, one_draw_for_a_long_file])
def test_two_related_numbers_far_into_a_text(mechanism):
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="audit", samples=1500).verdict == "violated"
