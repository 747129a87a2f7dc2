import pytest

from moodwatch.privacy.lexicon import Lexicon, lexicon

load = lexicon.__wrapped__


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Each build gives lists of its own."""
    builds = []

    def build():
        builds.append({name: {f"{name} {len(builds)}"} for name in Lexicon._fields})
        return builds[-1]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("moodwatch.privacy.lexicon.build_lists", build)
    return builds


def test_the_lists_are_built_once_for_each_set_of_packages(builds, monkeypatch):
    assert load() == load() == Lexicon(**builds[0])
    monkeypatch.setattr("moodwatch.privacy.lexicon.PACKAGES", ("faker",))
    assert load() == Lexicon(**builds[1])


@pytest.mark.parametrize("damage", ['{"ordinary": ["a', "{}", "[]"])
def test_a_damaged_cache_is_built_again(builds, tmp_path, damage):
    load()
    (file,) = (tmp_path / "cache/moodwatch").iterdir()
    file.write_text(damage)
    assert load() == load() == Lexicon(**builds[1])


def test_no_cache_is_needed(builds, tmp_path):
    (tmp_path / "cache").touch()
    assert load() == Lexicon(**builds[0])
