import pickle
from datetime import UTC, datetime

import pytest
from hypothesis import given, strategies as st

from moodwatch.errors import InputError, MoodwatchError
from moodwatch.events import Assessment, Episode, Profile, SelfReport
from moodwatch.io import read_study
from moodwatch.times import from_us

CLEAN = {
    "patients": "patient_id,timezone,birth_year,simulated,preference\n"
    "007,Europe/Oslo,1985,true,none\nb,UTC,,,\n",
    "ema": "patient_id,time,mood,energy\n007,2024-03-30 09:00,33.333,50\nb,2024-03-30 09:00,10,\n",
    "daily": "patient_id,date,sleep_hours,steps\n007,2024-03-31,7.5,12855\n",
    "assessments": "patient_id,time,ymrs,hamd,state\n"
    "007,2024-04-02 10:00,21,,\n007,2024-04-02 10:00,,3,manic\n",
    "episodes": "patient_id,start,end,polarity,ymrs,hospitalized\n007,2024-04-01,2024-04-20,manic,21,true\n",
    "medications": "patient_id,time,drug,end\n007,2024-04-03,lithium,2024-05-01\n007,2024-04-03,lorazepam,\n",
    "notes": "patient_id,time,text\n007,2024-04-02 11:00,Talks fast\n007,2024-04-02 11:00,=Slept 3 h\n",
}
# What a running system adds.
EXPORTED = {
    "profiles": "patient_id,timezone,known_at\n007,Europe/Oslo,2024-01-13\n",
    "enrollments": "patient_id,time,status\n007,2024-03-29,active\n",
    "zone_changes": "patient_id,time,utc_offset_s\n007,2024-03-29,-18000\n",
    "actions": "patient_id,time,act,by,alert_id\n007,2024-03-29,acknowledge,kim,a1\n",
}
EXPORTED_TYPED = {
    "profiles": "Patient ID;Time zone;Known at\n007;europe/oslo;13.01.2024\n",
    "enrollments": "Register\n\nPatient ID;Time;Status\n007;29 March 2024;Active\n",
    "zone_changes": "patient_id;time;UTC offset (s)\n007;29/03/2024;-18 000\n",
    "actions": "patient_id;time;act;by;alert_id\n007;29.3.24;Acknowledge;kim;a1\n",
}
TYPED = {
    "Patients": "\ufeffPatient ID;Time zone;Birth year;Simulated;Preference\n"
    "007;europe/oslo;1985,0;YES;None\nb;UTC\n",
    "EMA": "Diary;;;\n\nPATIENT_ID;Time;Mood;Energy\n"
    "b;30.03.2024 9:00;10;n/a\n;;;\n007;30.03.2024 9:00;33,333;50\n",
    "daily": "patient_id;date;sleep_hours;steps\r\n007;31/03/2024;7,5;12.855\r\n",
    "assessments": "patient_id,time,YMRS,HAM-D,state\n007,2024-04-02T08:00Z,21,3,Mania\n",
    "episodes": "patient_id,start,end,polarity,ymrs,hospitalized\n007,4/1/2024,4/20/2024,MANIC,21.0,1\n",
    "medications": "patient_id,time,drug,end\n"
    "007,3 Apr 2024,lorazepam\n007, 3 Apr 2024, lithium, 1 May 2024\n",
    "notes": CLEAN["notes"].replace(",", "\t").replace("=", "'="),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def write(**tables):
        path = tmp_path_factory.mktemp("study")
        for name, content in tables.items():
            (path / f"{name}.csv").write_bytes(content.encode())
        return path

    return write


def everything(study):
    return [study.records(patient_id) for patient_id in study.patient_ids]


def timeline(path, *fields):
    """When each of patient a's records was known, and those fields of it."""
    return [
        (f"{from_us(known.known_at_us):%m-%d}", *(getattr(known.event, field) for field in fields))
        for known in read_study(path).records("a")[1:]
    ]


def day(number):
    return datetime(2024, 1, number, tzinfo=UTC)


def test_each_record_is_known_when_it_could_have_been(folder):
    study = read_study(folder(**CLEAN))
    assert study.patient_ids == ["007", "b"]
    assert study.notices == []
    assert study.profile("007") == Profile(
        patient_id="007", timezone="Europe/Oslo", birth_year=1985, simulated=True, preference="none"
    )
    assert [(f"{from_us(k.known_at_us):%y-%m-%d %H}", k.event.type) for k in study.records("007")] == [
        ("70-01-01 00", "profile"),
        ("24-03-30 08", "self_report"),
        ("24-03-31 22", "daily_summary"),  # the end of a 23-hour day
        ("24-03-31 22", "episode"),
        ("24-04-02 08", "assessment"),
        ("24-04-02 09", "note"),
        ("24-04-02 09", "note"),
        ("24-04-02 22", "medication"),
        ("24-04-02 22", "medication"),
        ("24-04-19 22", "episode"),
        ("24-04-30 22", "medication"),
    ]
    assert study.records("b")[1].event == SelfReport(
        patient_id="b", time=datetime(2024, 3, 30, 9, tzinfo=UTC), mood=10
    )


def test_a_typed_study_equals_a_clean_one(folder):
    typed = read_study(folder(**TYPED, **EXPORTED_TYPED))
    assert everything(typed) == everything(read_study(folder(**CLEAN, **EXPORTED)))
    assert typed.notices == []


@given(st.randoms(use_true_random=False))
def test_shuffling_or_repeating_rows_changes_nothing(folder, random):
    tables = {}
    for name, content in CLEAN.items():
        header, *rows = content.splitlines()
        rows += random.choices(rows, k=2)
        tables[name] = "\n".join([header, *random.sample(rows, len(rows))])
    assert everything(read_study(folder(**tables))) == everything(read_study(folder(**CLEAN)))


def test_rows_that_share_a_key_are_merged(folder):
    (assessment,) = [
        k.event for k in read_study(folder(**CLEAN)).records("007") if type(k.event) is Assessment
    ]
    assert (assessment.ymrs, assessment.hamd, assessment.state) == (21, 3, "manic")


def test_a_stated_known_at_counts_but_not_before_the_event(folder):
    ema = (
        "patient_id,time,mood,known_at\n"
        "a,2024-01-02,1,\na,2024-01-02,2,2024-01-09\na,2024-01-05,3,2024-01-01\n"
    )
    assert timeline(folder(ema=ema), "mood") == [("01-02", 1), ("01-05", 3), ("01-09", 2)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["2024-01-20,"], [("01-01", None, None), ("01-20", day(20), 30)]),
        (["2024-01-20,2024-01-05"], [("01-05", None, None), ("01-20", day(20), 30)]),
        (["2024-01-20,2024-01-25"], [("01-25", day(20), 30)]),
        ([","], [("01-01", None, None)]),
        (
            ["2024-01-20,2024-01-02", "2024-01-10,2024-01-12"],
            [("01-02", None, None), ("01-12", day(10), 30)],
        ),
    ],
    ids=["plain", "confirmed late", "entered afterwards", "still open", "corrected before its end"],
)
def test_an_episodes_outcome_is_known_only_from_its_end(folder, rows, expected):
    lines = "".join(f"a,2024-01-01,manic,30,{row}\n" for row in rows)
    path = folder(episodes="patient_id,start,polarity,ymrs,end,known_at\n" + lines)
    assert timeline(path, "end", "ymrs") == expected
    assert {found for _, found in timeline(path, "episode_id")} == {"2024-01-01T00:00:00Z"}


def test_with_an_id_an_episode_keeps_it_when_its_start_is_corrected(folder):
    rows = "a,e,2024-01-05,2024-01-20,manic,\na,e,2024-01-03,,manic,2024-01-08\n"
    path = folder(episodes="patient_id,episode_id,start,end,polarity,known_at\n" + rows)
    assert timeline(path, "episode_id", "start") == [("01-05", "e", day(5)), ("01-08", "e", day(3))]


def test_a_medications_end_is_known_only_from_then(folder):
    path = folder(medications="patient_id,time,drug,end,drug_class\na,2024-01-01,x,2024-01-09,y\n")
    assert timeline(path, "end", "drug_class") == [("01-01", None, "y"), ("01-09", day(9), "y")]


def test_history_from_before_1970_follows_the_profile(folder):
    path = folder(episodes="patient_id,start,end,polarity\na,1968-05-01,1968-07-01,depressive\n")
    profile, episode = (known.event for known in read_study(path).records("a"))
    assert (type(profile), type(episode), episode.end.year) == (Profile, Episode, 1968)


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("ema", "7,2024-03-30,1,1", r"row 4: patient_id '7' is not in patients\.csv; did you mean '007'\?"),
        ("ema", ",2024-03-30,1,1", "row 4: patient_id is missing"),
        ("ema", "b,,1,1", "row 4: time is missing"),
        ("ema", "b,01/02/2024,1,1", "row 4: time '01/02/2024' is ambiguous"),
        ("ema", "b,2024-03-01,101,1", r"row 4: mood '101' is out of range \(0 to 100\)"),
        (
            "ema",
            "b,2024-03-30T09:00Z,11,",
            "rows 3 and 4: the same patient_id and time, but a different mood",
        ),
        ("daily", "b,2024-03-01,450,", r"row 3: sleep_hours '450' is out of range \(0 to 25\)"),
        ("episodes", "b,2024-03-02,2024-03-01,manic", "row 3: end '2024-03-01' comes before the row's start"),
        ("episodes", "b,2024-03-02,,high", "row 3: polarity 'high' is not one of depressive, hypomanic"),
        ("episodes", "b,2024-03-02,,manic,,maybe", "row 3: hospitalized 'maybe' is not one of true, false"),
        ("actions", "b,2024-03-02,snooze,kim,a1", "row 3: to snooze, give owner and note and until"),
        ("enrollments", "b,2024-03-02,gone", "row 3: status 'gone' is not one of active, paused"),
        ("profiles", "b,UTC,", "row 3: known_at is missing"),
        ("profiles", "b,,2024-03-02", "row 3: timezone is missing"),
        ("zone_changes", "b,2024-03-02,90000", "row 3: utc_offset_s '90000' is out of range"),
        ("patients", "c,Oslo", "row 4: timezone 'Oslo' is not an IANA time zone"),
        ("patients", "c,UTC,85", "row 4: birth_year '85' is out of range"),
        ("patients", "c,UTC,1985.5", r"row 4: birth_year '1985\.5' is not a whole number"),
        ("patients", '"c\nd",UTC', "row 4: patient_id .* holds a line break"),
        ("patients", "b,Asia/Tokyo", "rows 3 and 4: the same patient_id, but a different timezone"),
        pytest.param("notes", "b,2024-03-02," + "x" * 140_000, "row 4: text is over 100,000", id="long note"),
    ],
)
def test_a_bad_row_is_refused_with_file_row_and_cause(folder, name, rows, message):
    with pytest.raises(InputError, match=rf"{name}\.csv: {message}"):
        read_study(folder(**CLEAN | {name: (CLEAN | EXPORTED)[name] + rows}))


def test_what_is_not_a_study_is_refused(folder):
    unreadable = folder()
    (unreadable / "ema.csv").mkdir()
    for path, message in [
        (folder() / "nowhere", "nowhere: no such folder"),
        (folder(), "is empty"),
        (folder(**CLEAN) / "ema.csv", "is a file, not a folder"),
        (folder(budget="a,b\n"), r"holds none of a study's patients\.csv, ema\.csv"),
        (folder(ema=""), r"ema\.csv: is empty"),
        (folder(ema="patient_id,time,mood\n"), "holds no patients"),
        (folder(ema="patient_id,time,moood\na,2024-01-01,1\n"), "has none of the columns mood"),
        (unreadable, r"ema\.csv: is a folder"),
    ]:
        with pytest.raises(InputError, match=message):
            read_study(path)


def test_a_table_may_have_no_rows(folder):
    headers = {name: content.splitlines()[0] for name, content in CLEAN.items()}
    study = read_study(folder(**headers | {"patients": CLEAN["patients"]}))
    assert [len(records) for records in everything(study)] == [1, 1]


def test_nothing_is_ignored_in_silence(folder):
    ema = "patient_id,time,mood,enrgy\n007,2024-01-01,1,2\n7,2024-01-01,1,2\n"
    path = folder(ema=ema, episode=CLEAN["episodes"])
    (path / "LICENSE").touch()
    (path / "recordings").mkdir()
    (path / "recordings" / "007.csv").touch()
    expected = [
        "episode.csv: ignored, as no part of a study has this name; did you mean 'episodes.csv'?",
        "ema.csv: column 'enrgy' is ignored; did you mean 'energy'?",
        "007.csv: ignored, as it is not of the form recordings/<patient_id>/",
        "'007' and '7' are read as different patients",
        "no time zone is given for 007 and 1 more",
    ]
    for notice, part in zip(read_study(path).notices, expected, strict=True):
        assert part in notice


def test_the_default_time_zone_is_only_for_patients_without_one(folder):
    path = folder(patients="patient_id,timezone\n007,Europe/Oslo\nb,\n", ema=CLEAN["ema"])
    study = read_study(path, "Asia/Tokyo")
    assert [records[1].event.time.hour for records in everything(study)] == [8, 0]
    assert study.notices == []
    with pytest.raises(MoodwatchError, match="'Tokio' is not an IANA time zone"):
        read_study(path, "Tokio")


def test_recordings_alone_make_a_study(folder):
    path = folder()
    (path / "recordings" / "007").mkdir(parents=True)
    study = read_study(path)
    assert study.patient_ids == ["007"]
    assert study.recordings_folder("007") == path / "recordings" / "007"
    (path / "patients.csv").write_text("patient_id\nb\n")
    with pytest.raises(InputError, match=r"patient '007' is not in patients\.csv"):
        read_study(path)


def test_a_worker_is_handed_only_its_own_patients(folder):
    rows = "".join(f"p{patient},2024-01-{day:02},{day}\n" for patient in range(100) for day in range(1, 30))
    study = read_study(folder(ema="patient_id,time,mood\n" + rows))
    handed = pickle.dumps(study.only("p7"))
    assert pickle.loads(handed).records("p7") == study.records("p7")
    assert len(handed) < len(pickle.dumps(study)) / 30


def test_digibp_is_read_whole(real_data):
    study = read_study(real_data / "studies" / "digibp")
    rows = sum(len(path.read_text().splitlines()) - 1 for path in study.path.glob("*.csv"))
    assert (len(study.patient_ids), study.notices) == (47, [])
    assert sum(map(len, everything(study))) == rows
