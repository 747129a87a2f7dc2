"""Publishing a study to a system that knows its patients already."""

from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from moodwatch.events import SYSTEM, DailySummary, Profile, SelfReport
from moodwatch.features import Chart
from moodwatch.pipeline import read_limits
from moodwatch.store.data import read_chart, read_records
from moodwatch.times import MAX_TIME_US, to_us, wall_clock_us
from moodwatch_services.cli.main import app
from tests.servers.system import System

ROSTER = (
    "patient_id,timezone,site,subtype,sex,birth_year,preference,simulated,deprivation,isolated\n"
    "1,Asia/Tokyo,north,II,female,1980,none,true,0.5,false\n"
)
ENROLLED = Profile(
    patient_id="1",
    timezone="Asia/Tokyo",
    site="north",
    subtype="II",
    sex="female",
    birth_year=1980,
    preference="none",
    simulated=True,
    deprivation=0.5,
    isolated=False,
)
DAILY = {"daily.csv": "patient_id,date,steps\n1,2024-03-01,4000\n"}
EMA = {"ema.csv": "patient_id,time,mood\n1,2024-03-01 09:00,50\n"}
NINE_IN_TOKYO = datetime(2024, 3, 1, tzinfo=UTC)


class Clinic:
    def __init__(self, system):
        self.system = system

    def run(self, *arguments):
        words, environment = list(map(str, arguments)), self.system.environment()
        done = CliRunner().invoke(app, words, env=environment, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return " ".join(done.output.split())

    def write(self, name, files):
        for file, text in files.items():
            (path := self.system.folder / name / file).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return self.system.folder / name

    def enroll(self):
        self.run("patient", "enroll", "--from", self.write("roster", {"p.csv": ROSTER}) / "p.csv")

    def publish(self, files, *options):
        return self.run("publish", self.write("study", files), *options)

    def chart(self, patient_id="1", as_of_us=MAX_TIME_US):
        chart = Chart(patient_id, self.system.read(read_records, patient_id, MAX_TIME_US))
        chart.advance(as_of_us)
        return chart


@pytest.fixture
def clinic():
    with System() as system:
        yield Clinic(system)


@pytest.mark.parametrize("options", ["", "--shift", "--import", "--timezone UTC", "--import --timezone UTC"])
@pytest.mark.parametrize(
    "roster",
    [{}, {"patients.csv": "patient_id,timezone,site,birth_year,simulated\n1,,,NA,\n"}],
    ids=["no roster", "empty cells"],
)
def test_what_a_study_leaves_out_is_kept_for_the_past_too(clinic, roster, options):
    clinic.enroll()
    said = clinic.publish(DAILY | roster, *options.split())

    chart = clinic.chart()
    assert (chart.profile, len(chart.all_of(DailySummary))) == (ENROLLED, 1)
    assert chart.zone_on(NINE_IN_TOKYO.date()).key == "Asia/Tokyo"
    assert "read as UTC" not in said
    assert ("--timezone does not apply to 1" in said) == ("--timezone" in options)


@pytest.mark.parametrize("options", ["", "--import", "--timezone Europe/Oslo"])
def test_local_times_are_read_in_the_zone_of_the_enrollment(clinic, options):
    clinic.enroll()
    clinic.publish({"ema.csv": EMA["ema.csv"] + "2,2024-03-01 09:00,50\n"}, *options.split())

    assert clinic.chart().all_of(SelfReport)[0].time == NINE_IN_TOKYO
    assert clinic.chart("2").profile.timezone == ("Europe/Oslo" if "Oslo" in options else "UTC")


def test_a_zone_can_be_given_later_unless_utc_was_chosen_at_enrollment(clinic):
    clinic.run("patient", "enroll", "2", "--timezone", "UTC")
    study = {"daily.csv": DAILY["daily.csv"] + "2,2024-03-01,10\n"}
    clinic.publish(study)
    clinic.publish(study, "--timezone", "Europe/Oslo")
    assert [clinic.chart(one).profile.timezone for one in "12"] == ["Europe/Oslo", "UTC"]


def test_a_filled_cell_changes_only_its_own_field(clinic):
    clinic.enroll()
    said = clinic.publish(DAILY | {"patients.csv": "patient_id,site,timezone\n1,south,Europe/Oslo\n"})
    assert clinic.chart().profile == ENROLLED.model_copy(update={"site": "south", "timezone": "Europe/Oslo"})
    assert "Sent 2 events" in said


def test_an_import_fills_gaps_but_does_not_overrule_the_present(clinic):
    clinic.run("patient", "enroll", "1", "--timezone", "Asia/Tokyo", "--preference", "none")
    clinic.publish(DAILY | {"patients.csv": "patient_id,preference,birth_year\n1,all,1975\n"}, "--import")

    assert clinic.chart().profile == Profile(
        patient_id="1", timezone="Asia/Tokyo", preference="none", birth_year=1975
    )
    assert clinic.chart(as_of_us=to_us(NINE_IN_TOKYO)).profile.timezone == "Asia/Tokyo"


def test_a_second_import_keeps_what_only_the_first_knew(clinic):
    clinic.publish(DAILY | {"patients.csv": ROSTER}, "--import")
    site = "a site with so long a name that its profile is the fuller " * 2 + "one"
    clinic.publish({"patients.csv": f"patient_id,site\n1,{site}\n"}, "--import")
    assert clinic.chart().profile == ENROLLED.model_copy(update={"site": site})


def test_every_import_may_correct_a_profile_that_was_only_imported(clinic):
    for site in ("north", "south", "east"):
        clinic.publish(DAILY | {"patients.csv": f"patient_id,site\n1,{site}\n"}, "--import")
        assert clinic.chart().profile.site == site


@pytest.mark.parametrize("first", ["", "--import"])
def test_an_import_gives_its_zone_to_a_patient_who_has_none(clinic, first):
    clinic.publish(DAILY, *first.split())
    clinic.publish(EMA, "--import", "--timezone", "Asia/Tokyo")

    chart = clinic.chart()
    assert (chart.profile.timezone, chart.zone_on(NINE_IN_TOKYO.date()).key) == ("Asia/Tokyo", "Asia/Tokyo")


@pytest.mark.parametrize("options", ["", "--import"])
def test_the_old_versions_in_an_export_do_not_come_back(clinic, options):
    clinic.enroll()
    versions = "patient_id,timezone,preference,known_at\n1,UTC,,2023-01-01\n1,UTC,all,2024-01-01\n"
    clinic.publish(DAILY | {"profiles.csv": versions}, *options.split())
    assert clinic.chart().profile == ENROLLED


@pytest.mark.parametrize("options", ["", "--import"])
@pytest.mark.parametrize(("zone", "hour"), [("", 0), ("--timezone UTC", 9)])
def test_the_clocks_of_a_health_record_do_not_move_a_patient(clinic, zone, hour, options):
    clinic.enroll()
    rating = "person_id,measurement_concept_id,measurement_date,measurement_source_value,value_as_number\n"
    tables = {"person.csv": "person_id\n1\n", "measurement.csv": rating + "1,0,2024-03-01 09:00,YMRS,4\n"}
    clinic.run(
        "import", "omop", clinic.write("cdm", tables), "--out", clinic.write("study", {}), *zone.split()
    )
    clinic.publish({}, *options.split())

    chart = clinic.chart()
    assert (chart.profile, chart.zone_on(NINE_IN_TOKYO.date()).key) == (ENROLLED, "Asia/Tokyo")
    [rated] = clinic.system.read(read_records, "1", MAX_TIME_US, ["assessment"])
    assert rated.event.time == NINE_IN_TOKYO.replace(hour=hour)


def test_recordings_are_read_in_the_zone_of_the_enrollment(clinic):
    clinic.enroll()
    counts = "timestamp,activity\n" + "".join(f"2024-03-01 09:{m:02},{m * 7}\n" for m in range(30))
    clinic.publish({"recordings/1/counts.csv": counts}, "--import")

    first_us = clinic.system.read(lambda db: db.exec_driver_sql("SELECT min(start_us) FROM epochs").scalar())
    assert (first_us, clinic.chart().profile) == (to_us(NINE_IN_TOKYO), ENROLLED)


def test_a_profile_is_kept_on_kafka_whether_or_not_the_recorder_has_reached_it(kafka, timescale):
    with System.deployed(kafka, timescale) as system:
        clinic = Clinic(system)
        clinic.enroll()
        clinic.publish(EMA | {"patients.csv": "patient_id,site\n1,south\n"})
        clinic.run("patient", "enroll", "1", "--subtype", "I")
        system.serve("recorder")
        system.wait_until_processed(topics=["ema", "clinical"])
        clinic.publish({"patients.csv": "patient_id,birth_year\n1,1981\n"})
        system.wait_until_processed(topics=["ema", "clinical"])
        clinic.publish({"patients.csv": "patient_id\n1\n"}, "--import")
        chart = system.read(read_chart, "1")

    assert chart.profile == ENROLLED.model_copy(update={"site": "south", "subtype": "I", "birth_year": 1981})
    assert [report.time for report in chart.all_of(SelfReport)] == [NINE_IN_TOKYO]
    assert chart.zone_on(NINE_IN_TOKYO.date()).key == "Asia/Tokyo"


@pytest.mark.parametrize(("options", "own_limit"), [((), 20), (("--import",), 30)])
def test_a_study_never_changes_the_sites_limits_and_only_an_import_a_patients(clinic, options, own_limit):
    changes = "patient_id,time,limit,value,by,note\n,2024-01-01,ymrs,25,a,b\n1,2024-01-01,ymrs,30,a,b\n"
    printed = clinic.publish(EMA | {"limit_changes.csv": changes}, *options)

    assert "The study's limits for its site are left out" in printed
    assert "Patients with limits of their own: 1." in printed
    limits = [clinic.system.read(read_limits, one, wall_clock_us()).in_force["ymrs"] for one in (SYSTEM, "1")]
    assert [limit.value for limit in limits] == [20, own_limit]
