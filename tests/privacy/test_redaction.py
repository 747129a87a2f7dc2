import csv
import re

import pytest
from hypothesis import given, settings, strategies as st

from moodwatch.privacy import redact

# Braces hold what has to go, and everything else has to stay.
IDENTIFIED = """
Seen with {Mary Smith} and {Dr. Okonkwo-Adeyemi} today.
{Dr. Wood} and {Ms. A.} agree. {Mr O'Brien}'s mood is low.
{José Ñúñez} and {Zoë Müller} attended.
{Jose\u0301 Garci\u0301a} attended.
{Jane A. Doe} called about {J. R. Whitcombe}.
{Ludwig van der Berg} sleeps badly.
{Thandeka} reports less sleep. {Thandeka} to return in 2 weeks.
Her son {Will} will visit, and her daughter {Hope} has hope.
{Frank} reports frank mania.
spoke with {john smith} and {priya patel} about lithium
his wife {grace} and sister {oluwaseun} are worried
seen by {dr okafor}, pt {maria lopez} is calmer
PATIENT {JOHN BROWN} WAS SEEN BY {DR. PATEL} AND IS CALM.
Name: {OKAFOR}, {MARY}
Signed: {Robin Stone}, MD
{Sarah}'s score was 12, and {Okafor}'s test was normal.
{Mrs. Parkinson} has Parkinson's disease.
Her sister {Vera} uses aloe vera.
Admitted to {St. Brigid's Hospital, Leeds} from {Riverside Clinic}.
Followed at {UCSF} and at the {University of Utah}.
treated at {st mary's hospital}, lives in {chicago}
Lives at {42 Larch Road, Apt 3, Salem, OR} {97301}.
seen at {ucsf}, then admitted to {mercy health clinic} and treated at {cedars-sinai}
{Rose} has been low in {Mobile, Alabama}, per {Joy}.
Moved to {Reading} and works at {Green Valley Foods}.
Postcode {SW1A 1AA}, or {PO Box 1234}.
Seen {03/14/2024}, {14.3.24}, {2024-03-14T09:30:00Z} and {14-Mar-2024}.
Born {March 3rd, 1961}; relapsed on {3 May} and in {Sept 2021}, and again on {3/14}.
seen {may 5th} and the {third of june}, unwell since {January}
A {93}-year-old, aged {101}, and a {ninety-two} year old.
Call {(415) 555-0134 x12}, {+44 20 7946 0958}, {07700 900123} or fax {415.555.0199}.
Call {415\u2011555\u20110134} on {March\u00a03}.
Write to {a.b+c@example.org}, {@sad_poet} or see {https://example.org/u?id=7}.
From {192.0.2.17}, {2001:db8::8a2e:370:7334} and {00:1B:44:11:3A:B7}.
MRN {4471}, SSN {078-05-1120}, NHS number {943 476 5919}, policy no. {XK-22B}.
Plate {7ABC123}, VIN {1HGCM82633A004352}, pump serial {A1B2C3}, code {QX-789012}.
"""
CLINICAL = """
Depakote ER 1000-1500 mg, Lamictal 25-50-100 mg, Seroquel XR 300 mg qhs, and lithium 0.8 mmol/L.
Switched from Latuda to Vraylar. Takes Ambien, Allegra, Epilim and St. John's wort.
Started on Zorvexa, then Quillara 20 mg. Weighing Brenzavia vs Latuda, or Valproic Acid.
seen at local clinic, referred to outpatient psych, on Ward 7, and seen at bedside
YMRS 24, HAM-D 17, MADRS 30, PHQ-9 12, MMSE 28/30, GAF 41-50, pain 7/10, BP 120/80, QTc 450 ms.
The Young Mania Rating Scale, the Hamilton Depression Rating Scale and the Beck Depression Inventory.
Columbia Suicide Severity Rating Scale and Montgomery-Asberg Depression Rating Scale done.
No Stevens-Johnson syndrome, Wilson's disease, Graves' disease, Bell's palsy or Alzheimer's.
An 89-year-old Hispanic woman, diagnosed in 2019, unwell for 3 weeks and well for 6/12.
Bipolar I Disorder, F31.13 (296.43), by DSM-5. Major Depressive Disorder was ruled out.
Euthymic. Anhedonia and akathisia resolved. Hypomanic on Monday. Afebrile at 98.6 F.
Mother has schizophrenia, father ADHD, and brother will call. She may 1-2 times a week miss doses.
MENTAL STATUS EXAM: ALERT, NO SI OR HI. BRIEF HOSPITAL COURSE: SEEN IN THE ER.
Past Medical History: MS. She was seen in the Emergency Department and the Lithium Clinic.
Walks 12000 steps, platelets 250000, dec 25 mg on 1/2 tablet, mood from 8/10 to 3/10.
I'll mark the long, brown rash. SSRIs and CBT helped; Vitamin D. Goes to AA.
"""


@pytest.mark.parametrize("line", IDENTIFIED.strip().splitlines())
def test_identifiers_go_and_nothing_else(line):
    redacted = redact(re.sub("[{}]", "", line))
    assert re.sub(r"\[[A-Z]+\]", "_", redacted) == re.sub("{.*?}", "_", line)


@pytest.mark.parametrize("line", CLINICAL.strip().splitlines())
def test_clinical_meaning_stays(line):
    assert redact(line) == line


def test_a_wrapped_line_hides_no_name():
    assert (
        redact("Saw Dr.\r\nWood and her son\n  Will.\nPlan: rest")
        == "Saw [NAME] and her son\n  [NAME].\nPlan: rest"
    )


def test_a_mark_says_what_it_replaced():
    note = "Ann Lee, 94 yo, MRN 88213, seen at Elm Clinic on 2/3/24 (ann@example.org)"
    assert redact(note) == "[NAME], [AGE] yo, MRN [ID], seen at [PLACE] on [DATE] ([CONTACT])"


PIECES = sorted({*re.split(r"[\s{}]+", IDENTIFIED + CLINICAL), "[NAME]", "[PLACE]", "\n"})


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map(" ".join))
def test_redacting_twice_changes_nothing(text):
    assert redact(once := redact(text)) == once


def test_real_psychiatric_notes_keep_their_drugs_and_doses(real_data):
    with (real_data / "clinical/mtsamples/psychiatry.csv").open(encoding="utf-8") as file:
        notes = "\n".join(row["transcription"] for row in csv.DictReader(file))
    kept = re.compile(
        r"\d+ ?mg|\b[1-8]?\d(?:-year-old| days| weeks| months| years)|Axis [IV]+|lithium|Depakote|Seroquel"
        r"|Abilify|Zyprexa|Risperdal|Lamictal|Prozac|Klonopin|bipolar|manic|suicidal",
        re.IGNORECASE,
    )
    assert kept.findall(redact(notes)) == kept.findall(notes)
