"""Where the frozen files lie, and how a frozen store is made ready to open."""

import gzip
from pathlib import Path

from sqlalchemy import MetaData, NullPool, create_engine, select

from moodwatch.store import peek_postgres
from moodwatch.store.migrations import upgrade

FROZEN = Path(__file__).parent
BUNDLES = FROZEN / "v1" / "bundles"
REVISION = "5"  # of version 1's store


def thaw(release, folder):
    """Returns the files: the patients' store, and the console's."""
    source = release / "store"
    files = {(folder / file.relative_to(source)).with_suffix(""): file for file in source.rglob("*.gz")}
    for target, file in files.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(gzip.decompress(file.read_bytes()))
    return list(files)


def rows_in(files):
    for file in files:
        with create_engine(f"sqlite:///{file}", poolclass=NullPool).connect() as db:
            (tables := MetaData()).reflect(db)
            for name, table in tables.tables.items():
                if name != "alembic_version" and (rows := db.execute(select(table)).mappings().all()):
                    yield table, rows


def load_into_postgres(files, url):
    with (store := peek_postgres(url)).begin() as db:
        upgrade(db, REVISION)
        for table, rows in rows_in(files):
            db.execute(table.insert(), rows)
            if "position" in table.columns:
                sequence = f"pg_get_serial_sequence('{table.name}', 'position')"
                db.exec_driver_sql(f"SELECT setval({sequence}, max(position)) FROM {table.name}")
    store.dispose()
