"""Which model scores from when. The store holds the bundles too, so that every scorer finds the same ones."""

import json
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from moodwatch.features import Reference
from moodwatch.io import csv_table
from moodwatch.models import BUNDLE_FILES, MANIFEST_FILE, MODELS_FOLDER, SWITCHES_FILE
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import bundle_files, model_switches, scores
from moodwatch.times import from_us, wall_clock_us


class Switch(NamedTuple):
    time_us: int
    scorer: str
    by_setting: bool = False
    threshold: float | None = None  # the site's, in place of the model's own


def read_switches(db: Connection) -> list[Switch]:
    return [Switch(*row) for row in db.execute(select(model_switches).order_by(model_switches.c.time_us))]


def write_switch(db: Connection, switch: Switch) -> None:
    """The latest choice stands, even if a wrong clock dated an earlier one ahead."""
    db.execute(delete(model_switches).where(model_switches.c.time_us > max(switch.time_us, wall_clock_us())))
    insert_rows(db, model_switches, [switch], "replace")


def any_scorer_so_far(db: Connection) -> str | None:
    body = db.scalar(select(scores.c.body).limit(1))
    return body["scorer"] if body else None


def write_bundle_files(db: Connection, scorer: str, folder: Path) -> None:
    paths = [folder / name for name in BUNDLE_FILES if (folder / name).is_file()]
    insert_rows(db, bundle_files, [(scorer, path.name, path.read_bytes()) for path in paths])


def copy_bundle_files(db: Connection, scorer: str, folder: Path) -> bool:
    """False for a scorer without a bundle, as the detector is."""
    files = db.execute(select(bundle_files.c.name, bundle_files.c.content).filter_by(scorer=scorer)).all()
    for name, content in files:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return bool(files)


def current_reference(db: Connection) -> dict[str, Reference] | None:
    """What the latest model's training weeks were like, by measure. The detector has none."""
    if not (switches := read_switches(db)):
        return None
    query = select(bundle_files.c.content).filter_by(scorer=switches[-1].scorer, name=MANIFEST_FILE)
    manifest = db.scalar(query)
    return json.loads(manifest).get("input_reference") if manifest else None


def export_switches(db: Connection, study: Path, *, with_bundles: bool = True) -> None:
    """Puts in a study what replay needs in order to score each day with the model and threshold that did.

    Where that takes a bundle which may not go with it, it puts nothing.
    """
    if not (switches := read_switches(db)):
        return
    if not with_bundles and db.scalar(select(bundle_files.c.scorer).limit(1)):
        return
    folder = study / MODELS_FOLDER
    folder.mkdir(mode=0o700)
    for scorer in {switch.scorer for switch in switches}:
        copy_bundle_files(db, scorer, folder / scorer)
    with csv_table(folder / SWITCHES_FILE, ["time", "scorer", "threshold"]) as write:
        write(switch._asdict() | {"time": from_us(switch.time_us)} for switch in switches)
