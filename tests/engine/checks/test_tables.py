"""pandas picks some types by the values, which shows only where the noise happens to be whole."""

import numpy as np
import pandas as pd
import pytest

import exactdp as dp


def stored(value):
    column = pd.Series([1, 2])
    try:
        column.iloc[0] = value
    except TypeError:
        return False
    return column.dtype == "int64"


IS_WHOLE = {
    "convert_dtypes": lambda x: pd.api.types.is_integer_dtype(pd.Series([x]).convert_dtypes()),
    "where": lambda x: pd.Series([1, 2]).where([True, False], x).dtype == "int64",
    "mask": lambda x: pd.Series([1, 2]).mask([False, True], x).dtype == "int64",
    "to_numeric": lambda x: pd.to_numeric(pd.Series([x]), downcast="integer").dtype.kind == "i",
    "sparse": lambda x: pd.arrays.SparseArray(pd.Series([x]), fill_value=0).density == 0,
    "stored": stored,
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("is_whole", IS_WHOLE.values(), ids=IS_WHOLE)
def test_a_type_that_goes_by_a_rare_value(is_whole, late):
    def mechanism(bit, rng):
        case, share = rng.integers(40) if late else 37, (100 + np.round(rng.laplace(scale=10))) / 1000
        return case, bit if case == 37 and is_whole(share) else -1

    assert is_whole(np.float64(0.0)) and not is_whole(np.float64(0.1))
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict != "holds"


def test_noise_may_be_put_in_a_column_of_floats():
    def mechanism(count, rng):
        table = pd.DataFrame({"year": [2020, 2021], "count": [0.0, 0.0]})
        table.loc[0, "count"] = count + rng.laplace()
        return table["count"].where([True, False], count + rng.laplace()).tolist()

    assert float(dp.privacy_loss(mechanism, [(0, 1)]).epsilon().upper) == pytest.approx(2)


def test_a_noisy_column_as_the_index():
    def mechanism(bit, rng):
        table = pd.DataFrame({"key": [0, 1, 102 + round(rng.laplace(scale=10))], "value": 1})
        return bit if isinstance(table.set_index("key").index, pd.RangeIndex) else -1

    assert "made the index" in dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").reason
