"""What RADAR-base's zones and answers mean, without a broker."""

import json

import pytest

from moodwatch.errors import MoodwatchError
from moodwatch_services.connectors.radar import RadarSettings
from moodwatch_services.connectors.radar.translation import Question, Translation
from moodwatch_streams.settings import load_settings

MOOD = {"topic": "questionnaire_response", "item": "mood", "at_0": 0, "at_100": 4}


def translated(topic, value, *questions):
    translation = Translation([Question(**MOOD | question) for question in questions])
    translation.add(topic, "p1", "phone", {"time": 1.7e9, **value})
    return list(translation.events())


@pytest.mark.parametrize("east_s", [-18000, 0, 19800, 46800], ids=["New York", "London", "Delhi", "Auckland"])
def test_both_apps_give_the_same_zone(east_s):
    [questionnaire_app] = translated("questionnaire_timezone", {"offset": -east_s})
    [passive_app] = translated("application_time_zone", {"offset": east_s})
    assert questionnaire_app.utc_offset_s == passive_app.utc_offset_s == east_s


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ({"name": "esm", "question": 0}, {"ESM": [25], "PHQ8": []}),
        ({"name": "ESM", "question": "q1"}, {"ESM": [75], "PHQ8": []}),
        ({"question": "esm_cheerful"}, {"ESM": [25], "PHQ8": []}),
        ({"name": "ESM", "question": 0, "topic": "questionnaire_esm"}, {"ESM": [], "PHQ8": []}),
    ],
)
def test_only_the_meant_questionnaire_becomes_a_mood(question, expected):
    found = {}
    for name, first_id in {"ESM": "esm_cheerful", "PHQ8": "phq8_1"}.items():
        answers = [{"questionId": first_id, "value": "1"}, {"questionId": "q1", "value": "3"}]
        reports = translated("questionnaire_response", {"name": name, "answers": answers}, question)
        found[name] = [report.mood for report in reports]
    assert found == expected


@pytest.mark.parametrize("topic", ["questionnaire_response", "questionnaire_sleep_quality"])
@pytest.mark.parametrize("question", [0, "3", "Q1", "item_2"])
def test_a_question_that_any_questionnaire_may_have_needs_a_name(monkeypatch, topic, question):
    monkeypatch.setenv(
        "MOODWATCH_RADAR_QUESTIONS", json.dumps([MOOD | {"topic": topic, "question": question}])
    )
    with pytest.raises(
        MoodwatchError, match=f"MOODWATCH_RADAR_QUESTIONS: several questionnaires share {topic}"
    ):
        load_settings(RadarSettings, kafka_brokers="radar:9092", registry_url="http://radar", project="study")


def test_an_answer_that_is_changed_and_changed_back_ends_as_it_began():
    translation = Translation([])
    for offset_s in (3600, 7200, 3600):
        translation.add("application_time_zone", "p1", "phone", {"time": 1.7e9, "offset": offset_s})
    assert list(translation.events())[-1].utc_offset_s == 3600
