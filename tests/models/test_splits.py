from collections import Counter

from moodwatch.models import split_patients

STRATA = {f"p{index}": (int(index < 20), "site" + str(index % 2)) for index in range(200)}


def test_a_rare_stratum_is_shared_out_like_the_rest():
    splits = split_patients(STRATA, seed=0)
    assert Counter(splits.values()) == {"training": 140, "validation": 30, "test": 30}
    assert Counter(splits[f"p{index}"] for index in range(20)) == {"training": 14, "validation": 3, "test": 3}


def test_the_seed_alone_decides_who_goes_where():
    assert split_patients(STRATA, 0) == split_patients(dict(reversed(STRATA.items())), 0)
    assert split_patients(STRATA, 0) != split_patients(STRATA, 1)
