import numpy as np

from moodwatch.features import MEASURE_COLUMN, MEASURES, describe_inputs, population_stability


def test_a_shifted_cohort_stands_out_and_a_like_one_does_not_even_at_a_ratings_floor():
    rng, rows = np.random.default_rng(0), np.full((5000, len(MEASURES)), np.nan)

    def ratings(mean):
        return rng.normal(mean, 10, len(rows)).clip(0)

    rows[:, MEASURE_COLUMN["manic"]] = ratings(2)
    [(name, reference)] = describe_inputs(rows).items()
    assert name == "manic"
    assert population_stability(reference, [*ratings(2), np.nan]) < 0.02
    assert population_stability(reference, ratings(10)) > 0.25
