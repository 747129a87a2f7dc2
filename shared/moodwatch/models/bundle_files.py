"""What a bundle's folder holds. Moving one about needs no torch."""

from pathlib import Path

MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"
CARD_FILE = "README.md"
BUNDLE_FILES = (MANIFEST_FILE, WEIGHTS_FILE, CARD_FILE)
REPORT_FILE, METRICS_FILE = "report.html", "metrics.json"  # some models leave these beside the rest

# An exported study keeps its bundles in this folder, beside the table of when each took over.
MODELS_FOLDER = "models"
SWITCHES_FILE = "switches.csv"

UNFINISHED_FOLDER = "unfinished"


def finished_entries(out: Path) -> set[str]:
    """The names in `out`, less the workspace and such hidden files as a file manager leaves."""
    return {entry.name for entry in out.glob("[!.]*")} - {UNFINISHED_FOLDER}
