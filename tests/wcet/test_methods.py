import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import workbench as wb

GUMBEL = stats.gumbel_r(1e6, 5000)
TIMES = GUMBEL.rvs(10_000, random_state=np.random.default_rng(0))


def test_gev_matches_coles_on_port_pirie(samples):
    levels = pd.read_csv(samples / "extremes" / "portpirie.csv")["SeaLevel"]
    fit = wb.estimate_wcet(levels, method="gev", block=1).fit
    assert list(fit.parameters.values()) == pytest.approx([3.87475, 0.19804, -0.05009], rel=5e-4)
    errors = list(fit.standard_errors.values())
    assert errors == pytest.approx([0.02793, 0.02025, 0.09826], rel=1e-3)
    assert fit.negative_log_likelihood == pytest.approx(-4.339058, abs=1e-6)


def test_gpd_matches_coles_on_rainfall(samples):
    rain = pd.read_csv(samples / "extremes" / "rain.csv")["Rainfall"]
    fit = wb.estimate_wcet(rain, method="gpd", threshold=30).fit
    assert fit.used == 152
    assert [round(fit.parameters["scale"], 2), round(fit.parameters["shape"], 3)] == [7.44, 0.184]
    assert list(fit.standard_errors.values()) == pytest.approx([0.9588, 0.1012], rel=1e-3)
    assert fit.negative_log_likelihood == pytest.approx(485.0937, abs=1e-4)


@pytest.mark.parametrize("method", ["envelope", "gumbel", "gev", "exponential", "gpd", "cv"])
@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-9)])
def test_shifting_or_scaling_the_times_moves_the_answer_alike(method, shift, factor):
    moved = wb.estimate_wcet(TIMES * factor + shift, method=method).interval(1e-9)
    expected = wb.estimate_wcet(TIMES, method=method).interval(1e-9)
    assert (np.array(moved) - shift) / factor == pytest.approx(expected, rel=1e-5)


def test_gumbel_matches_scipy_and_its_probability_is_for_a_run_not_a_block():
    estimate = wb.estimate_wcet(TIMES, method="gumbel", block=50)
    law = stats.gumbel_r(*stats.gumbel_r.fit(TIMES.reshape(-1, 50).max(axis=1)))
    assert estimate.interval(1e-9)[1] == pytest.approx(law.isf(50e-9), rel=1e-6)


def test_the_gumbel_interval_covers_the_truth_about_nine_times_in_ten():
    campaigns = GUMBEL.rvs((40, 1000), random_state=np.random.default_rng(0))
    low, _, high = np.transpose(
        [wb.estimate_wcet(c, method="gumbel").interval() for c in campaigns]
    )
    assert 31 <= np.sum((low < GUMBEL.isf(1e-9)) & (GUMBEL.isf(1e-9) < high)) < 40


def test_the_exponential_limits_are_the_chi_squared_ones():
    excesses = TIMES[TIMES > 1.02e6] - 1.02e6
    scales = 2 * excesses.sum() / stats.chi2.ppf([0.95, 0.05], 2 * len(excesses))
    low, _, high = wb.estimate_wcet(TIMES, method="exponential", threshold=1.02e6).interval(1e-9)
    assert [low, high] == pytest.approx(1.02e6 + scales * np.log(len(excesses) / 1e4 / 1e-9))


@pytest.mark.parametrize("method", ["gpd", "gev"])
def test_a_limit_lies_where_scipys_profile_likelihood_has_fallen_by_the_right_amount(method):
    options = {"threshold": 1.02e6} if method == "gpd" else {"block": 50}
    estimate = wb.estimate_wcet(TIMES, method=method, **options)
    excesses, maxima = TIMES[TIMES > 1.02e6] - 1.02e6, TIMES.reshape(-1, 50).max(axis=1)

    def cost(free, limit):
        shape, scale = free[0], 5000 * free[1]
        if method == "gpd":
            scale = (limit - 1.02e6) / stats.genpareto.isf(1e-6 * 1e4 / len(excesses), shape)
            return stats.genpareto.nnlf((shape, 0, scale), excesses)
        location = limit - scale * stats.genextreme.isf(50e-6, -shape)
        return stats.genextreme.nnlf((-shape, location, scale), maxima)

    for limit in estimate.interval(1e-6)[::2]:
        best = optimize.minimize(cost, [0.05, 1], args=(limit,), method="Nelder-Mead").fun
        fall = best - estimate.fit.negative_log_likelihood
        assert 2 * fall == pytest.approx(stats.chi2.ppf(0.9, 1), rel=0.06)


def test_a_threshold_may_be_a_percentile_or_a_time_with_a_unit():
    assert wb.estimate_wcet(TIMES, method="gpd", threshold="99%").fit.used == 100
    assert wb.estimate_wcet(TIMES, threshold="1.02ms", clock="1GHz").fit.used == sum(TIMES > 1.02e6)


def test_runs_left_over_from_the_blocks_still_count():
    estimate = wb.estimate_wcet(np.r_[TIMES, 1.1e6], method="gumbel", block=50)
    assert estimate.interval()[1] > wb.estimate_wcet(TIMES, method="gumbel", block=50).interval()[1]


def test_the_cv_method_refuses_a_heavy_tail_and_the_comparison_says_why():
    times = stats.pareto(2).isf(np.random.default_rng(0).permutation(5000) / 5000 + 1e-5)
    table = wb.estimate_wcet(times).compare().set_index("method")
    assert table.loc["cv", "verdict"] == "refused"
    assert "exponential or lighter" in table.loc["cv", "refusal"]
    assert table.loc["high-water", "bound"] == pytest.approx(1.2 * times.max())


def test_a_fit_that_runs_off_the_scale_is_refused():
    times = np.r_[np.random.default_rng(0).normal(1000, 1, 400), 10.0 ** np.arange(4, 10)]
    with pytest.raises(wb.WorkbenchError, match="bounds nothing"):
        wb.estimate_wcet(times, method="gpd")


def test_a_fit_that_the_runs_refute_is_unsupported():
    times = TIMES.copy()
    times[5000] = 1.13e6
    estimate = wb.estimate_wcet(times, method="gumbel")
    assert estimate.interval()[2] < estimate.tail() == 1.13e6
    assert estimate.verdict == "unsupported"
