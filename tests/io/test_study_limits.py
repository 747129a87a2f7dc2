"""Changes of safety limits, and rating scales, in a study's tables."""

import pickle
from datetime import UTC, datetime

import pandas as pd
import pytest

from moodwatch.errors import InputError
from moodwatch.events import SYSTEM, Assessment, DailySummary, LimitChange, limits_in_force
from moodwatch.io import read_study
from moodwatch.times import to_us

HEADER = "patient_id,time,limit,value,off,by,note\n"


def study_of(folder, timezone=None, **tables):
    for name, text in ({"patients": "patient_id,timezone\np1,Asia/Tokyo\np2,UTC\n"} | tables).items():
        (folder / f"{name}.csv").write_text(text)
    return read_study(folder, timezone)


def events(study, kind, patient_id="p1"):
    return [known.event for known in study.records(patient_id, kind) if isinstance(known.event, kind)]


def test_a_row_without_a_patient_is_the_sites(tmp_path):
    rows = (
        ",2024-02-01,YMRS,25,,ana,call Dr. Smithson on 555-123-4567\n"
        "p1,2024-03-01,Short sleep,,yes,ben,works nights\n"
        ",2024-01-01,PHQ-9,15,,ana,a trial\n"
    )
    study = study_of(tmp_path, "Europe/Oslo", limit_changes=HEADER + rows)

    assert study.patient_ids == ["p1", "p2"]
    first, second = study.site_limits
    assert (first.event.patient_id, first.event.limit) == (SYSTEM, "phq9")
    assert first.known_at_us == to_us(datetime(2023, 12, 31, 23, tzinfo=UTC))
    assert "555" not in second.event.note
    in_force = limits_in_force([first.event, second.event], events(study, LimitChange))
    assert (in_force["ymrs"], in_force["phq9"], "short_sleep" in in_force) == (25, 15, False)
    assert events(study, LimitChange, "p2") == []
    assert study.notices[0].endswith("these rows name no patient, and so hold for everybody: 2, 4")
    assert pickle.loads(pickle.dumps(study.only("p2"))).site_limits == study.site_limits


def test_a_data_frame_may_hold_the_sites_rows_alone():
    change = {"patient_id": None, "time": "2024-01-01", "limit": "ymrs", "value": 25, "by": "a", "note": "b"}
    frames = {"patients": pd.DataFrame({"patient_id": ["p1"]}), "limit_changes": pd.DataFrame([change])}
    assert [known.event.value for known in read_study(frames).site_limits] == [25]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("p1,2024-01-01,ymrs,61,,ana,why", "row 3: .*ymrs must be from 1 to 60"),
        (",2024-01-01,ymrs,20,true,ana,why", "row 3: .*not both"),
        (",2024-01-01,young,20,,ana,why", "row 3: limit 'young' is not one of short_sleep, "),
        (",2024-01-01,,20,,ana,why", "row 3: limit is missing"),
        ("p1,2024-01-01,ymrs,20,,ana,", "row 3: note is missing"),
        ("p9,2024-01-01,ymrs,20,,ana,why", "row 3: patient_id 'p9' is not in patients.csv"),
        (",2023-01-01,asrm,9,,ana,why", "rows 2 and 3: the same .* but a different value"),
    ],
)
def test_a_bad_change_is_refused_with_its_row(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        study_of(tmp_path, limit_changes=f"{HEADER},2023-01-01,asrm,8,,ana,why\n{row}\n")


def test_changes_whose_values_are_under_another_name_are_not_read_as_resets(tmp_path):
    with pytest.raises(InputError, match="has none of the columns value, off"):
        study_of(tmp_path, limit_changes="patient_id,time,limit,cutoff,by,note\n,2024-01-01,ymrs,9,a,b\n")


def test_scales_are_read_under_the_names_that_people_type(tmp_path):
    header = "Patient ID,Time,PHQ-9 total,PHQ9 item 9,MADRS,QIDS-SR16,ASRM,PHQ-8,HDRS-17,HAM-D 21\n"
    study = study_of(tmp_path, assessments=header + "p1,2024-01-01,21,2,35,16,3,19,24,30\n")
    [rated] = events(study, Assessment)
    assert rated.model_dump(exclude_none=True, exclude={"patient_id", "time", "type", "version"}) == {
        **{"phq9": 21, "phq9_item9": 2, "madrs": 35, "qids": 16, "asrm": 3, "phq8": 19, "hamd": 24}
    }
    assert study.notices[0].endswith("column 'HAM-D 21' is ignored")


def test_a_days_source_is_read_but_is_no_measure(tmp_path):
    study = study_of(tmp_path, daily="patient_id,date,steps,source\np1,2024-01-01,900,Fitbit\n")
    assert [(day.steps, day.source) for day in events(study, DailySummary)] == [(900, "Fitbit")]
    with pytest.raises(InputError, match=r"has none of the columns sleep_hours, steps, resting_hr$"):
        study_of(tmp_path, daily="patient_id,date,source\np1,2024-01-01,Fitbit\n")


def test_a_real_study_with_only_the_phq9_is_read(real_data):
    study = read_study(real_data / "studies" / "jang")
    assert [rated.phq9 for rated in events(study, Assessment, "o00")][:2] == [11, 27]
