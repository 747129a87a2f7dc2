"""A CDM in PostgreSQL, read in one read-only snapshot through cursors on the server."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Composable, Identifier, Literal

from moodwatch.errors import MoodwatchError
from moodwatch.io.omop.cdm import Filter

_BLOCK_ROWS, _BLOCK_NOTES = 20_000, 200
# Unlike information_schema, the catalog also lists materialized views.
_COLUMNS = """
    SELECT n.nspname, c.relname, a.attname
    FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND a.attnum > 0 AND NOT a.attisdropped
      AND n.nspname NOT LIKE 'pg\\_%' AND n.nspname <> 'information_schema'
"""


@contextmanager
def open_database(url: str, schema: str | None, vocabulary_schema: str | None) -> Iterator["PostgresSource"]:
    # A password with a bare @ or / spills into the host or the port, and messages quote those.
    try:
        address = conninfo_to_dict(url)
    except psycopg.Error:
        address = None
    if address is None or "@" in f"{address.get('host')}{address.get('port')}{address.get('dbname')}":
        raise MoodwatchError(
            "the URL must look like postgresql://user:password@host/database, with any @, / or % in the"
            " password percent-encoded; or leave the password out and set PGPASSWORD"
        )
    try:
        with psycopg.connect(url, connect_timeout=address.get("connect_timeout", 10)) as db:
            db.read_only, db.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
            db.execute("SET LOCAL DateStyle = ISO")
            yield PostgresSource(db, schema, vocabulary_schema)
    except psycopg.Error as error:
        raise MoodwatchError(f"PostgreSQL: {str(error).splitlines()[0]}") from None


class PostgresSource:
    def __init__(
        self, db: psycopg.Connection[Any], schema: str | None, vocabulary_schema: str | None
    ) -> None:
        self._db = db
        schemas: defaultdict[str, dict[str, tuple[Identifier, dict[str, Identifier]]]] = defaultdict(dict)
        for owner, table, column in db.execute(_COLUMNS):
            _, columns = schemas[owner].setdefault(table.lower(), (Identifier(owner, table), {}))
            columns[column.lower()] = Identifier(column)
        cdms = sorted(name for name, tables in schemas.items() if "person" in tables)
        if schema is None and len(cdms) == 1:
            schema = cdms[0]
        if schema is None or schema not in cdms:
            advice = (
                f"name one of {', '.join(cdms)} with --schema" if cdms else "no schema has a person table"
            )
            raise MoodwatchError(f"database {db.info.dbname}: {advice}")
        self._schema, self.tables = schema, schemas[schema]
        if vocabulary_schema is not None:
            if "concept" not in schemas[vocabulary_schema]:
                raise MoodwatchError(f"database {db.info.dbname}: {vocabulary_schema} has no concept table")
            self.tables["concept"] = schemas[vocabulary_schema]["concept"]

    def place(self, table: str) -> str:
        return f"{self._schema}.{table}"

    def columns(self, table: str) -> list[str]:
        return list(self.tables[table][1])

    def blocks(
        self, table: str, columns: Sequence[str], only: Filter | None = None
    ) -> Iterator[pd.DataFrame]:
        cells = SQL(", ").join(self._text(table, column) for column in columns)
        query = SQL("SELECT {} FROM {}").format(cells, self.tables[table][0])
        if only:
            tests = [
                *(
                    SQL("{} = ANY({}::text[])").format(self._text(table, c), Literal(list(ids)))
                    for c, ids in only.among.items()
                ),
                *(
                    SQL("{} ~* {}").format(self._text(table, c), Literal(pattern))
                    for c, pattern in only.like.items()
                ),
            ]
            query += SQL(" WHERE ") + SQL(" OR ").join(tests)
        with self._db.cursor(table) as cursor:
            cursor.execute(query)
            first_row = 1
            while rows := cursor.fetchmany(_BLOCK_NOTES if table == "note" else _BLOCK_ROWS):
                block = pd.DataFrame(
                    rows, range(first_row, first_row + len(rows)), list(columns), "string[pyarrow]"
                )
                yield block.apply(lambda column: column.str.strip())
                first_row += len(rows)

    def tally(self, table: str, column: str) -> Counter[str]:
        query = SQL("SELECT {}, count(*) FROM {} GROUP BY 1").format(
            self._text(table, column), self.tables[table][0]
        )
        return Counter(dict(self._db.execute(query).fetchall()))

    def _text(self, table: str, column: str) -> Composable:
        return SQL("coalesce({}::text, '')").format(self.tables[table][1][column])
