"""A small CDM with the faults that real ones have."""

import csv

import psycopg
from psycopg.sql import SQL, Identifier

ANN, BOB = "-9007199254740993", "9007199254740993"  # no float holds these
NOTE = 'Seen with Dr. Alvarez, phone 617-555-0134.\n"Sleeps", badly.'
TABLES = {
    "person": f"""person_id,gender_concept_id,year_of_birth,person_source_value
        {ANN},8532,1980,MRN-77
        {BOB},0,1850,MRN-78""",
    "concept": """concept_id,concept_name,vocabulary_id,concept_code
        11,Young mania rating scale score,Local,Y
        12,HAM-D item 3,Local,H3
        13,Lithium carbonate 300 MG,RxNorm,1
        14,Bipolar disorder current episode depressed,SNOMED,191627008
        15,Car occupant injured,ICD10CM,V45.1
        16,Homelessness,ICD10CM,Z59.0
        17,Total score,LOINC,44261-6
        18,Ninth item,LOINC,44260-8""",
    "visit_occurrence": f"""visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date
        1,{ANN},9201,2020-03-01,2020-03-10
        2,{ANN},9202,2020-04-01,2020-04-01
        3,{BOB},9201,2010-01-01,2010-01-05
        4,{BOB},9201,2205-01-01,2205-01-05
        5,404,9201,2020-01-01,2020-01-02""",
    "condition_occurrence": "person_id,condition_concept_id,condition_start_date,visit_occurrence_id,"
    f"""condition_source_value,condition_source_concept_id
        {ANN},0,2020-03-01,1,F312   ,
        {ANN},0,2020-03-01,1,E871,0
        {ANN},0,2020-03-01,1,Sinus rhythm,0
        {ANN},0,2020-04-01,2,F31.0,0
        {ANN},0,2020-04-01,2,I10,0
        {ANN},14,2021-01-01,,191627008,14
        {BOB},0,2010-01-01,3,29680,0
        {BOB},0,2010-01-01,3,E871,0
        {BOB},0,2205-01-01,4,V451,0
        {BOB},0,2205-01-01,4,V452,0""",
    "measurement": "person_id,measurement_concept_id,measurement_date,measurement_datetime,value_as_number,"
    f"""measurement_source_value,visit_occurrence_id
        {ANN},11,2020-03-02,2020-03-02 09:30:00,31,,1
        {ANN},11,2020-03-09,,99,,1
        {ANN},12,2020-03-02,,2,HAMD3,1
        {ANN},0,2020-04-01,,9,HAMD-17 total,2
        {ANN},0,2020-04-01,,140,sodium,2
        {ANN},17,2020-03-01,2020-03-01 08:00:00,21,,1
        {ANN},18,2020-03-01,2020-03-01 08:00:00,2,PHQ9,1
        404,11,2020-03-02,,5,,""",
    "observation": "person_id,observation_concept_id,observation_date,value_as_number,"
    f"""observation_source_concept_id,visit_occurrence_id
        {ANN},42869860,2020-03-03,27,,1
        {ANN},0,2020-03-03,,16,1
        {BOB},0,2010-01-01,,15,3""",
    "drug_exposure": f"""person_id,drug_concept_id,drug_exposure_start_date,drug_exposure_end_date
        {ANN},13,2020-03-01,2020-03-10
        {ANN},13,2020-03-01,2020-06-01
        {BOB},99,2010-01-02,2010-01-01
        {BOB},0,2010-01-02,""",
}
_TYPES = {"_id": "bigint", "_date": "date", "_datetime": "timestamp", "_number": "numeric"}


def write_cdm(folder, separator=","):
    folder.mkdir()
    tables = {name: [line.lstrip().split(",") for line in text.splitlines()] for name, text in TABLES.items()}
    tables["note"] = [
        ["person_id", "note_date", "note_text"],
        [ANN, "2020-03-02", NOTE],
        [ANN, "2020-03-03", ""],
    ]
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file, delimiter=separator).writerows(rows)
    return folder


def load_cdm(url, folder, schema):
    with psycopg.connect(url) as db:
        db.execute(SQL("CREATE SCHEMA {}").format(Identifier(schema)))
        for file in folder.glob("*.csv"):
            table, names = (
                Identifier(schema, file.stem),
                file.read_text().partition("\n")[0].lower().split(","),
            )
            columns = SQL(", ").join(
                Identifier(name) + SQL(f" {_type_of(name, file.stem)}") for name in names
            )
            db.execute(SQL("CREATE TABLE {} ({})").format(table, columns))
            with db.cursor().copy(SQL("COPY {} FROM STDIN (FORMAT csv, HEADER)").format(table)) as copy:
                copy.write(file.read_bytes())


def _type_of(column, table):
    is_text = table.lower().startswith(("concept", "vocabulary", "device")) and column != "concept_id"
    return "text" if is_text else next((t for end, t in _TYPES.items() if column.endswith(end)), "text")
