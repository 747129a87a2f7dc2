from datetime import UTC, datetime

import pytest

import moodwatch
from moodwatch.errors import InputError
from moodwatch.events import Admission, Diagnosis, Known, UnreadableMessageError, decode, encode, to_message
from moodwatch.icd import dotted
from moodwatch.pipeline import export_patient
from moodwatch.store import open_scratch
from moodwatch.store.data import write_records
from moodwatch.times import from_us, to_us

STAY = "patient_id,admission_id,admitted,discharged,ymrs\np,a,2024-03-01,2024-03-09,21\n"


def versions(folder, admissions=None, diagnoses=None, **options):
    for name, text in {"admissions.csv": admissions, "diagnoses.csv": diagnoses}.items():
        if text is not None:
            (folder / name).write_text(text, encoding="utf-8")
    return [
        known
        for known in moodwatch.read_study(folder, **options).records("p")
        if isinstance(known.event, Admission)
    ]


@pytest.mark.parametrize(
    ("typed", "system", "code"),
    [
        ("f319  ", "icd10", "F31.9"),
        ("F32.-", "icd10", "F32"),
        ("S065X7A", "icd10", "S06.5X7A"),
        ("E8798", "icd10", "E87.98"),
        ("E8798", "icd9", "E879.8"),
        ("V6284", "icd9", "V62.84"),
        ("8", "icd9", "008"),
        ("38.9", "icd9", "038.9"),
        ("250,83", "icd9", "250.83"),
        ("29680", "icd9", "296.80"),
    ],
)
def test_codes_take_their_usual_form(typed, system, code):
    assert dotted(typed, system) == code


def test_diagnoses_and_ratings_are_known_at_discharge_unless_dated(tmp_path):
    diagnoses = (
        "admission_id,code,system,known_at\na,F31.1,icd10,\na,I10,icd10,2024-02-01\na,E11,icd10,2024-03-20\n"
    )
    found = [
        (from_us(k.known_at_us).day, k.event.ymrs, len(k.event.diagnoses))
        for k in versions(tmp_path, STAY, diagnoses)
    ]
    assert found == [(1, None, 1), (9, 21, 2), (20, 21, 3)]


def test_a_spreadsheets_spelling_gives_the_same_events(tmp_path):
    clean = versions(tmp_path, STAY, "admission_id,code,system\na,038.9,icd9\na,F31.1,icd10\n")
    stay = "\ufeffWard 4\r\nAdmission ID;Patient ID;Admitted;Discharged;YMRS\r\n"
    stay += "a;p;01.03.2024;09.03.2024;21,0\r\n;;;;\r\n"
    assert (
        versions(tmp_path, stay, "Code;System;Admission ID\nf311 ;ICD-10-CM;a\n38,9;9;a\n?;9;a\nF31.1;10;a\n")
        == clean
    )
    assert "without a code are skipped: 1, from row 4" in moodwatch.read_study(tmp_path).notices[0]


@pytest.mark.parametrize(
    ("admissions", "diagnosis", "cause"),
    [
        (STAY, "b,F31,icd10", "row 2: admission_id 'b' is not in admissions.csv"),
        (STAY, "a,296.4,icd10", "row 2: code '296.4' is not an ICD-10 code"),
        (STAY, "a,F31,snomed", "row 2: system 'snomed' is not one of icd10, icd9"),
        (STAY + "q,a,,,\n", "", "row 3: admission_id 'a' is another patient's too"),
        (STAY + "p,a,2024-03-02,,\n", "", "rows 2 and 3: .* a different admitted"),
        (STAY + "p,b,2024-03-02,2024-03-01,\n", "", "row 3: discharged '2024-03-01' comes before admitted"),
        (STAY, "\n".join(f"a,{code},icd9" for code in range(1, 502)), "has over 500 diagnoses"),
        (None, "a,F31,icd10", "needs an admissions.csv"),
    ],
    ids=range(8),
)
def test_a_refusal_names_the_row_and_the_cause(tmp_path, admissions, diagnosis, cause):
    with pytest.raises(InputError, match=cause):
        versions(tmp_path, admissions, f"admission_id,code,system\n{diagnosis}\n")


def test_an_export_reads_back_with_a_diagnosis_that_was_withdrawn(tmp_path):
    def on(day, *codes, **fields):
        diagnoses = [Diagnosis(system="icd10", code=code) for code in codes]
        event = Admission(
            patient_id="p",
            admission_id="-7",
            admitted=datetime(2024, 3, 1, tzinfo=UTC),
            diagnoses=diagnoses,
            **fields,
        )
        return Known(event, to_us(datetime(2024, 3, day, tzinfo=UTC)))

    sent = [on(2, "F32", "I10"), on(3, "F31", "I10", hamd=20), on(4, "F31", "F32", hamd=20)]
    with open_scratch() as db:
        write_records(db, sent)
        export_patient(db, "p", tmp_path / "out")
    assert versions(tmp_path / "out") == sent
    assert decode(encode(sent[0].event)) == sent[0].event


def test_a_sender_is_told_of_a_bad_code_without_its_being_repeated():
    fields = {"type": "admission", "patient_id": "p", "admission_id": "a"}
    with pytest.raises(UnreadableMessageError, match=r"diagnoses.0.code: is not an ICD-10 code$"):
        to_message({**fields, "diagnoses": [{"system": "icd10", "code": "Mrs Secret"}]})
