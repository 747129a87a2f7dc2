import shutil

import numpy as np
import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.models.bdnet import NoteEmbedder


def test_the_end_of_a_long_note_counts(make_encoder):
    embed, opening = NoteEmbedder(make_encoder(0)).embed, "mood is steady . " * 700
    assert np.abs(embed(opening + "hopeless " * 50) - embed(opening + "elated " * 50)).max() > 1e-3


def test_a_note_is_embedded_once(make_encoder):
    embedder = NoteEmbedder(make_encoder(0))
    assert embedder.embed("sleeps well") is embedder.embed("sleeps well")


def test_an_encoder_that_changed_since_training_is_refused(make_encoder):
    fingerprint = NoteEmbedder(make_encoder(0)).fingerprint
    assert NoteEmbedder(make_encoder(0), fingerprint).embed("low").shape == (16,)
    with pytest.raises(MoodwatchError, match="not the one the model was trained with"):
        NoteEmbedder(make_encoder(1), fingerprint).embed("low")


def test_an_encoder_is_looked_for_only_when_there_is_a_note(tmp_path):
    embedder = NoteEmbedder(str(tmp_path))
    with pytest.raises(MoodwatchError, match="cannot be loaded"):
        embedder.embed("low")
    with pytest.raises(MoodwatchError, match="there is no such folder"):
        NoteEmbedder(str(tmp_path / "moved")).embed("low")


def test_another_process_finds_a_note_embedded_and_the_cache_alone_tells_nothing(make_encoder, tmp_path):
    encoder, cache = make_encoder(0), tmp_path / "cache"
    first = NoteEmbedder(encoder, cache_file=cache)
    embedding = first.embed("mood is low")
    assert not np.allclose(NoteEmbedder(make_encoder(1), cache_file=cache).embed("mood is low"), embedding)

    shutil.rmtree(encoder)
    assert np.array_equal(NoteEmbedder(encoder, first.fingerprint, cache).embed("mood is low"), embedding)
    assert b"mood" not in cache.read_bytes()
    assert embedding[:2].tobytes() not in cache.read_bytes()


def test_a_damaged_cache_is_done_without(make_encoder, tmp_path):
    (tmp_path / "cache").write_text("not a database " * 100)
    assert NoteEmbedder(make_encoder(0), cache_file=tmp_path / "cache").embed("low").shape == (16,)


def test_a_note_stored_with_a_name_is_embedded_without_it(make_encoder):
    embed = NoteEmbedder(make_encoder(0)).embed
    assert np.array_equal(embed("Dr. Ann Lee is low"), embed("[NAME] is low"))
