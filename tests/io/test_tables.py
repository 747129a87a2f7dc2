from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, strategies as st

from moodwatch.errors import InputError
from moodwatch.io import NO_TIME_US, read_table
from moodwatch.times import MINUTE_US, to_us

OSLO = ZoneInfo("Europe/Oslo")
ISO_RANGE = "1901-01-01", "2199-01-01"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ["row_id"], ["value", "other"])

    return read


@pytest.fixture(scope="module")
def column(table):
    def read(*cells, separator=";"):
        return table(f"row_id{separator}value\n" + "".join(f'r{separator}"{cell}"\n' for cell in cells))

    return read


def utc(text):
    return to_us(datetime.fromisoformat(text).replace(tzinfo=UTC))


@pytest.mark.parametrize(
    "content",
    [
        "row_id,value\n007,1.5\nb,\n",
        "\ufeffrow_id,value\r\n007,1.5\r\nb,\r\n",
        "row_id,value\r007,1.5\rb,",
        "sep=;\nrow_id;value\n007;1,5\nb;\n",
        "row_id\tvalue\n007\t1.5\nb\n",
        'Ward 3, spring,\n"Exported\nby hand"\n\nRow ID,VALUE\n007,1.5\n,\n  \nb,N/A\n\n',
        'Value , RowID,\n "1,5" , 007 ,\n NaN, b,,\n',
        "row_id,value\n007,1.5\nrow_id,value\nb,-\n",
        "Here it is:\n\n```csv\nrow_id,value\n007,1.5\nb,\n```\n\n",
        "~~~\nrow_id;value\n007;1,5\n~~~\n\n```` csv\nrow_id;value\nb;\n````",
        "| row_id | value |\n|:-------|--:|\n| 007 | 1.5 |\n| b | |\n",
        " row_id | value\n--------+------\n 007 | 1.5\n b |\n",
        " row_id | value\n--------+------\n 007 | 1.5\n b |\n(2 rows)\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(table, content):
    read = table(content)
    assert read.cells["row_id"].tolist() == ["007", "b"]
    np.testing.assert_array_equal(read.numbers("value"), [1.5, np.nan])
    assert read.notices == []


def test_a_row_with_data_is_never_taken_for_markup(table):
    assert table("row_id,value\n---,1\n```,2\n-,\n").cells["row_id"].tolist() == ["---", "```", "-"]


def test_a_trailing_separator_is_no_part_of_a_lone_column(table):
    assert table("row_id;\n007;\n").cells["row_id"].tolist() == ["007"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\ufeff\n \n", "is empty"),
        ("row_id,value\nZoë,1\n".encode("cp1252"), "is not UTF-8"),
        ("row_id,value\n".encode("utf-16"), "is not UTF-8"),
        ("rowe_id,value\na,1\n", "has no column named row_id"),
        ("row_id,value,Value\na,1,2\n", "has two columns named value"),
        ("```\nrow_id\na\n```\n\nAsk if more are needed\n", "row 6: follows the Markdown fence"),
        ("row_id,value\na,1\nb,1,5\n", "row 3: has more cells than the header"),
        ('Title\n\nrow_id,value\n"a\nb",1\n\nb,1,2,3,4,5\n', "row 6: has more cells than the header"),
        ('Title\nrow_id,value\n\na,"1\nb,2\n', "row 4: a quote is opened and never closed"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(table, content, message):
    with pytest.raises(InputError, match=rf"table\.csv: {message}"):
        table(content)


def test_rows_are_numbered_as_a_spreadsheet_shows_them(table):
    with pytest.raises(InputError, match="row 6: value 'high' is not a number"):
        table('Title\n\nrow_id,value\n"two\nlines",1\n\nb,high\nc,low\n').numbers("value")


def test_every_ignored_column_is_remarked_on(table):
    misspelt, nameless = table("row_id,valeu,,\na,1,2,\n").notices
    assert "'valeu' is ignored; did you mean 'value'?" in misspelt
    assert "column 3, which has no name" in nameless


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234.5", "1.234,5", "1 234,5", "1\u202f234,5", "1'234.5", "1.2345E3"], ";", [1234.5] * 6),
        (["\u22120,5", "-.5", "1,234,567"], ";", [-0.5, -0.5, 1234567]),
        (["1.234", "0,5"], ";", [1234, 0.5]),
        (["1,234", "0,5"], ";", [1.234, 0.5]),
        (["1,234", "1.234"], ",", [1234, 1.234]),
        (["1,234", "10,25"], ",", [1.234, 10.25]),
    ],
)
def test_numbers(column, cells, separator, expected):
    assert column(*cells, separator=separator).numbers("value").tolist() == expected


def test_a_mark_that_may_group_thousands_is_settled_by_the_range_or_the_file_or_refused(table, column):
    assert column("33,333").numbers("value", 0, 100).tolist() == [33.333]
    assert table("row_id;value;other\na;12.855;7,5\n").numbers("value").tolist() == [12855]
    with pytest.raises(InputError, match=r"row 3: value '12\.855' is ambiguous"):
        column("900", "12.855").numbers("value")


@pytest.mark.parametrize("cell", ["inf", "1e999", "1_000", "1,23,4", "#DIV/0!", "5 h", "101", "-1"])
def test_what_is_not_a_number_in_range_is_refused(column, cell):
    with pytest.raises(InputError, match=r"row 2: value .* (is not a number|is out of range \(0 to 100\))"):
        column(cell).numbers("value", 0, 100)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 14:30",
        "2024-01-31T14:30:00.000",
        "2024/1/31 2:30 pm",
        "20240131 14:30",
        "31/01/2024 14:30",
        "1/31/24 2:30:00\u202fPM",
        "31.01.2024, 14.30",
        "31-01-2024 14:30",
        "31-Jan-24 14:30",
        "Wednesday, January 31st, 2024 at 2:30 p.m.",
        "2024-01-31T13:30Z",
        "2024-01-31 13:30 UTC",
        "2024-01-31T19:00+05:30",
        "2024-01-31T19:00:00+0530",
        "2024-01-31 08:30-05",
        "Wed, 31 Jan 2024 15:30:00 GMT+2",
    ],
)
def test_spellings_of_one_time(column, cell):
    assert column(cell, "").times_us("value", OSLO).tolist() == [utc("2024-01-31 13:30"), NO_TIME_US]


@pytest.mark.parametrize("cell", ["2024-02-01", "1 Feb 2024 12 AM", "2024-01-31 24:00", "01.02.2024"])
def test_spellings_of_midnight(column, cell):
    assert column(cell).times_us("value", OSLO).tolist() == [utc("2024-01-31 23:00")]


@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2150, 1, 1)),  # noqa: DTZ001
    st.sampled_from(["Europe/Oslo", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu"]),
)
def test_local_times_agree_with_the_standard_library(column, moment, zone):
    aware = moment.replace(tzinfo=ZoneInfo(zone))
    latest_us = max(to_us(aware.replace(fold=fold)) for fold in (0, 1))
    assert column(moment.isoformat()).times_us("value", aware.tzinfo).tolist() == [latest_us]


def test_the_rest_of_the_file_says_whether_the_day_comes_first(table, column):
    assert column("01/02/2024", "13/02/2024").midnights_us("value")[0] == utc("2024-02-01")
    assert column("01/02/2024", "02/13/2024").midnights_us("value")[0] == utc("2024-01-02")
    assert table("row_id,value,other\na,1/2/2024,3/14/2024 9:00\n").midnights_us("value") == utc("2024-01-02")
    with pytest.raises(InputError, match="is ambiguous"):
        table("row_id,value,other\na,1/2/2024,3/14/2024 was a bad day\n").midnights_us("value")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/03/2024", "01/02/2024"], "row 3: value '01/02/2024' is ambiguous"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "row 4: value '01/15/2024' does not put the day first"),
        (["2024-02-30"], "is not a date"),
        (["24-01-13"], "is not a date"),
        (["45322"], "is not a date"),
        (["Jan 2024"], "is not a date"),
        (["14:30"], "is not a date"),
        (["2024-01-31 14:30 CET"], "is not a date"),
        (["2024-01-31 25:00"], "has no such time of day"),
        (["2024-01-31 14:30+25:00"], "has no such offset"),
        (["1024-01-31"], "is out of range"),
    ],
)
def test_a_doubtful_time_is_refused(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(*cells).times_us("value", OSLO)


def test_a_log_runs_evenly_through_both_clock_changes(column):
    start = datetime(2023, 10, 28, tzinfo=UTC)
    moments = [start + timedelta(minutes=30 * step) for step in range(48 * 370)]
    cells = [moment.astimezone(OSLO).strftime("%d/%m/%Y %H:%M") for moment in moments]
    time_us = column(*cells).times_us("value", OSLO, in_order=True)
    assert time_us[0] == to_us(start)
    assert set(np.diff(time_us)) == {30 * MINUTE_US}


def test_outside_a_log_a_repeated_or_skipped_time_is_never_read_too_early(column):
    time_us = column("2023-10-29 02:30", "2023-03-26 02:30").times_us("value", OSLO)
    assert time_us.tolist() == [utc("2023-10-29 01:30"), utc("2023-03-26 01:30")]


@given(st.lists(st.none() | st.datetimes(*map(datetime.fromisoformat, ISO_RANGE)), min_size=1), st.booleans())
def test_iso_times_read_the_same_beside_a_typed_one(column, moments, in_utc):
    cells = [moment.isoformat() + "Z" * in_utc if moment else "" for moment in moments]
    alone, beside = (column(*own).times_us("value", OSLO) for own in (cells, [*cells, "3 May 2024"]))
    assert alone.tolist() == beside[:-1].tolist()
