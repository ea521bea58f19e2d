from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.stats import binomtest

from vulnmark.report.stats.statistics import (
    FEWEST_DECISIVE_CLUSTERS,
    clustered_interval,
    holm,
    pass_all_k,
    pass_at_k,
    sign_flip_p_value,
    wilson_interval,
)

RUNS = 1000


def independent(successes, trials):
    return [(1, 1)] * successes + [(0, 1)] * (trials - successes)


def p_value(differences):
    return sign_flip_p_value(np.array(differences, dtype=float))


def test_30_of_60():
    assert clustered_interval(independent(30, 60)) == pytest.approx((0.377, 0.623), abs=5e-4)


@pytest.mark.parametrize(
    ("successes", "trials", "published"),
    [
        (81, 263, (0.2553, 0.3662)),
        (15, 148, (0.0624, 0.1605)),
        (0, 20, (0, 0.1611)),
        (1, 29, (0.0061, 0.1718)),
    ],
)
def test_the_examples_of_newcombe_1998(successes, trials, published):
    assert clustered_interval(independent(successes, trials)) == pytest.approx(published, abs=5e-5)


@pytest.mark.parametrize("successes", [0, 7, 20])
def test_repeating_the_same_answers_adds_no_certainty(successes):
    repeated = [(9 * passed, 9) for passed, _ in independent(successes, 20)]
    assert clustered_interval(repeated) == pytest.approx(clustered_interval(independent(successes, 20)))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 9)).map(sorted).map(tuple), min_size=1))
def test_an_interval_holds_its_rate_and_is_never_narrower_than_for_independent_trials(clusters):
    successes, trials = map(sum, zip(*clusters, strict=True))
    low, high = clustered_interval(clusters)
    exact = binomtest(successes, trials).proportion_ci(method="wilson")
    assert 0 <= low <= successes / trials <= high <= 1
    assert low <= exact.low + 1e-9
    assert high >= exact.high - 1e-9


def simulated(truth, sizes, correlation):
    """Runs in which each cluster has a chance of its own, drawn around the true rate."""
    random = np.random.default_rng(1)
    spread = 1 / correlation - 1
    chances = random.beta(truth * spread, (1 - truth) * spread, (RUNS, len(sizes)))
    return [list(zip(run, sizes, strict=True)) for run in random.binomial(sizes, chances).tolist()]


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize("truth", [0.01, 0.05, 0.3, 0.5, 0.95, 0.99])
@pytest.mark.parametrize("correlation", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("sizes", [[3] * 25, [9] * 25, [1, 2, 4, 9] * 15], ids=["3", "9", "uneven"])
def test_intervals_cover_the_truth_when_outcomes_cluster(truth, correlation, sizes):
    covered = coverage(map(clustered_interval, simulated(truth, sizes, correlation)), truth)
    assert 0.93 <= covered <= (0.97 if 0.1 < truth < 0.9 else 0.99)


def test_the_simulation_catches_an_interval_that_ignores_clusters():
    runs = simulated(0.5, [9] * 25, 0.6)
    assert coverage((wilson_interval(sum(n for n, _ in run) / 225, 225) for run in runs), 0.5) < 0.65


def test_fishers_test_of_darwins_maize():
    eighths_of_an_inch = [49, -67, 8, 16, 6, 23, 28, 41, 14, 29, 56, 24, 75, 60, -48]
    assert p_value(eighths_of_an_inch) == pytest.approx(1726 / 32768)


@pytest.mark.parametrize(("wins", "losses"), [(16, 6), (0, 5), (7, 7), (5200, 5000)])
def test_single_trials_give_mcnemars_exact_test(wins, losses):
    expected = binomtest(wins, wins + losses).pvalue
    assert p_value([1] * wins + [-1] * losses + [0] * 30) == pytest.approx(expected)


@given(st.lists(st.integers(-9, 9), max_size=8), st.sampled_from([1, 2, 3, 5]))
def test_the_paired_test_equals_trying_every_sign(differences, repeats):
    totals = [abs(np.dot(signs, differences)) for signs in product((1, -1), repeat=len(differences))]
    expected = np.mean([total >= abs(sum(differences)) for total in totals])
    assert p_value([each / repeats for each in differences]) == pytest.approx(expected)


@pytest.mark.parametrize("clusters", [25, 300])
def test_equal_models_are_seldom_called_different(clusters):
    random = np.random.default_rng(2)
    first, second = random.binomial(9, random.beta(0.5, 0.5, (2, RUNS, clusters)))
    assert 0.025 < np.mean([p_value(row) < 0.05 for row in first - second]) < 0.065


def test_the_fewest_clusters_that_can_decide():
    assert p_value([1] * FEWEST_DECISIVE_CLUSTERS) < 0.05 < p_value([1] * (FEWEST_DECISIVE_CLUSTERS - 1))


def test_holms_correction():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize(("passes", "k"), list(product(range(6), range(1, 6))))
def test_repeat_estimates_equal_trying_every_draw(passes, k):
    draws = list(combinations([True] * passes + [False] * (5 - passes), k))
    assert pass_at_k(5, passes, k) == pytest.approx(np.mean(list(map(any, draws))))
    assert pass_all_k(5, passes, k) == pytest.approx(np.mean(list(map(all, draws))))
