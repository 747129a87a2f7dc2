"""`moodwatch export`"""

from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import DataFolder, NewStudy, snapshot


def export(out: NewStudy, data: DataFolder = None) -> None:
    """Write the system's whole history as a study that `replay` can read. It may go on running."""
    from moodwatch.pipeline import export_system, stored_patients

    with snapshot(data) as db:
        if not (patient_ids := stored_patients(db)):
            raise MoodwatchError("the store holds no patients")
        export_system(db, terminal.track(patient_ids, "Exporting", len(patient_ids)), out)
    terminal.out.print(f"Wrote {len(patient_ids):,} patients to {out}. It holds health data.")
