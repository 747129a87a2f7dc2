import re
from typing import get_args

from moodwatch import events
from moodwatch.events import Message
from tests.manual.examples import ROOT, run_page

PAGE = "docs/reference/events.md"


def test_the_example_of_an_event_runs(tmp_path):
    run_page(PAGE, tmp_path)


def test_the_page_names_every_type_and_every_public_field():
    named = set(re.findall(r"`(\w+)`", (ROOT / PAGE).read_text()))
    assert {kind.model_fields["type"].default for kind in get_args(Message)} <= named
    internal = {events.Action, events.ActionDue}
    for kind in {*get_args(Message), events.Samples, events.Diagnosis, events.Step} - internal:
        assert kind.model_fields.keys() <= named
