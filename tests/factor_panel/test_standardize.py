import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats
from scipy.interpolate import lagrange

import mftools
from mftools.errors import DataError, UsageError
from mftools.factor_panel.standardize import standardize
from mftools.stages.files import read_disposable, read_table
from mftools.tables import Panel
from mftools.tables.text import as_csv

NAN = np.nan


def panel_of(rows):
    """A user's panel with one factor, `own`, from a list of values for each month of 2016 on."""
    values = np.array(rows, float)
    ends = pd.date_range("2016-01", periods=len(values) + 1, freq="ME")
    return pd.DataFrame(
        {
            "date": ends[:-1].repeat(values.shape[1]),
            "symbol": [f"S{number:02}" for number in range(values.shape[1])] * len(values),
            "own": values.ravel(),
            "label_end": ends[1:].repeat(values.shape[1]),
        }
    )


def scores(rows, **flags):
    return mftools.standardize(panel_of(rows), **flags).own.to_numpy().reshape(len(rows), -1)


def clipped(values, fitted_on):
    reach = 3 * 1.4826 * stats.median_abs_deviation(fitted_on, nan_policy="omit")
    return values.clip(fitted_on.median() - reach, fitted_on.median() + reach)


def test_each_date_is_clipped_filled_and_scored(panel):
    result = mftools.standardize(panel, fill="median")
    for name in ("profit_growth", "inventory_turnover", "momentum"):
        for _, values in panel.groupby("date")[name]:
            expected = stats.zscore(clipped(values, values).fillna(values.median()))
            np.testing.assert_allclose(result[name][values.index], expected, atol=1e-9)
    untouched = ["date", "symbol", "forward_return", "label_end", "traded", "name", "daily_amount"]
    untouched += ["industry", "market_cap", "until", "universe", "every"]
    pd.testing.assert_frame_equal(result[untouched], panel[untouched])


def test_ranks_are_scaled_and_a_gap_takes_the_middle_one():
    result = scores([[1, 1e9, NAN, 2, 2]], scale="rank")
    np.testing.assert_allclose(result[0], stats.zscore([1, 4, 2.5, 2.5, 2.5]), atol=1e-12)


def test_neutral_factors_are_the_scaled_residuals_on_industry_and_size(panel):
    panel = panel[panel.date >= "2018-09"].reset_index(drop=True)
    plain, neutral = (mftools.standardize(panel, neutralize=facts) for facts in ((), "industry,size"))
    for _, rows in plain.groupby("date"):
        design = np.column_stack([pd.get_dummies(rows.industry), np.log(rows.market_cap)]).astype(float)
        residuals = rows.roe - design @ np.linalg.lstsq(design, rows.roe)[0]
        np.testing.assert_allclose(neutral.roe[rows.index], stats.zscore(residuals), atol=1e-9)
    pd.testing.assert_series_equal(neutral.pmi, plain.pmi)


def test_single_precision_stays_single(panel):
    panel = panel[panel.date >= "2018-09"]
    single, double = mftools.standardize(panel.astype({"roe": "float32"})), mftools.standardize(panel)
    assert (single.roe.dtype, single.roa.dtype) == ("float32", "float64")
    np.testing.assert_allclose(single.roe, double.roe, atol=1e-5)


def test_the_date_learned_from_is_a_column_and_never_moves_back():
    once = mftools.standardize(panel_of([[1, 2]] * 5), pooled=True, train_end="2016-04")
    again = mftools.standardize(once, pooled=True, train_end="2016-03")
    assert set(again.standardized_until) == {pd.Timestamp("2016-04-30")}


def test_a_macro_factor_is_scaled_by_its_own_past(panel):
    series = panel.groupby("date").pmi.first()
    expected = ((series - series.expanding().mean()) / series.expanding().std(ddof=0)).fillna(0).clip(-3, 3)
    np.testing.assert_allclose(mftools.standardize(panel).pmi, expected[panel.date], atol=1e-9)


def test_a_factor_that_later_differs_between_stocks_keeps_its_earlier_scores():
    rows = [[1, 1, NAN], [3, 3, 3], [1, 2, 3], [5, 5, 5]]
    np.testing.assert_allclose(scores(rows), [[0] * 3, [1] * 3, stats.zscore([1, 2, 3]), [0] * 3], atol=1e-12)
    np.testing.assert_array_equal(scores(rows[:2]), scores(rows)[:2])


def test_a_gap_takes_the_previous_value_for_ten_months_and_then_the_median():
    result = scores([[4, 1, 2]] + [[NAN, 1, 2]] * 11, clip=0)
    np.testing.assert_allclose(result[10], stats.zscore([4, 1, 2]))
    np.testing.assert_allclose(result[11], stats.zscore([1.5, 1, 2]), atol=1e-12)


@pytest.mark.parametrize(
    ("train_end", "nodes"), [("2016", [0, 1, 3, 4]), ("2016-04", [0, 1, 3]), ("2016-03", [1])]
)
def test_lagrange_uses_only_values_known_by_the_train_end(train_end, nodes):
    own = np.array([1, 4, NAN, 9, 3])
    days = np.array([0, 29, 60, 90, 121])
    result = scores([[value, 0, 1] for value in own], fill="lagrange", train_end=train_end, clip=0)
    np.testing.assert_allclose(result[2], stats.zscore([lagrange(days[nodes], own[nodes])(60), 0, 1]))


def test_pooled_scores_are_fitted_on_rows_whose_label_is_known(panel):
    result = mftools.standardize(panel, pooled=True, train_end="2017")
    training = panel.label_end <= "2017-12-31"
    for name in ("log_market_cap", "pmi"):
        values = clipped(panel[name], panel[name][training])
        expected = (values - values[training].mean()) / values[training].std(ddof=0)
        np.testing.assert_allclose(result[name], expected, atol=1e-9)


def test_the_papers_choices_see_nothing_after_the_train_end(panel):
    flags = {"pooled": True, "fill": "lagrange", "train_end": "2016"}
    cut = mftools.standardize(panel[panel.date <= "2016-12-31"], **flags)
    pd.testing.assert_frame_equal(cut, mftools.standardize(panel, **flags)[: len(cut)], check_exact=True)


@pytest.mark.parametrize(
    "rows", [[[0.1] * 7] * 3, [[NAN] * 3] * 2, [[1], [5]], [[NAN, 3, NAN], [NAN, 4, NAN]]]
)
def test_a_constant_empty_or_lone_value_scores_zero(rows):
    assert not scores(rows).any()


def test_an_infinite_ratio_is_a_gap_and_a_rare_flag_survives_clipping():
    np.testing.assert_allclose(scores([[1, np.inf, 3]])[0], stats.zscore([1, 2, 3]), atol=1e-12)
    np.testing.assert_allclose(scores([[0, 0, 0, 0, 1]])[0], [-0.5] * 4 + [2])


@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=6),
        elements=st.floats(-1e200, 1e200) | st.sampled_from([NAN, np.inf, -np.inf]),
    ),
    st.sampled_from(["previous", "median", "lagrange"]),
    st.booleans(),
)
def test_scores_are_always_finite(rows, fill, pooled):
    assert np.isfinite(scores(rows, fill=fill, pooled=pooled, train_end="2016-04")).all()


def test_what_cannot_be_standardized_is_refused():
    panel = panel_of([[1, 2]])
    with pytest.raises(UsageError, match="need --train-end"):
        mftools.standardize(panel, pooled=True)
    with pytest.raises(DataError, match="give a later --train-end"):
        mftools.standardize(panel, pooled=True, train_end="2015")
    with pytest.raises(UsageError, match="leave out --pooled"):
        mftools.standardize(panel, pooled=True, train_end="2016", scale="rank")
    with pytest.raises(DataError, match="--industries"):
        mftools.standardize(panel, neutralize="industry")
    with pytest.raises(DataError, match="needs a market with share counts"):
        mftools.standardize(panel, neutralize="size")
    with pytest.raises(DataError, match="no factor columns"):
        mftools.standardize(panel.drop(columns="own"))


@pytest.mark.parametrize(
    ("fact", "column", "blank"), [("industry", "industry", ""), ("size", "market_cap", NAN)]
)
def test_neutralizing_needs_a_known_value(fact, column, blank, caplog):
    panel = panel_of([[1, 2, 4], [3, 1, 2]]).assign(industry="bank", market_cap=1e9)
    panel.loc[:2, column] = blank
    mftools.standardize(panel, neutralize=fact)
    assert f"no stock's {fact} is known, so it is not taken out, on 2016-01-31" in caplog.text
    with pytest.raises(DataError, match=f"no row's {fact} is known"):
        mftools.standardize(panel[:3], neutralize=fact)


def test_only_a_panel_read_for_this_stage_alone_gives_up_its_factors(tmp_path):
    path = tmp_path / "panel.parquet"
    mftools.write(panel_of([[1, 2, 4], [3, NAN, 9]]), path)
    shared, own = read_table(path, Panel), read_disposable(path, Panel)
    before = as_csv(shared)
    assert as_csv(standardize(own)) == as_csv(standardize(shared))
    assert as_csv(shared) == before
    assert "own" not in own
