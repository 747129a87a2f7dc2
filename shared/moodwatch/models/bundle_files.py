"""What a bundle's folder holds. Moving one about needs no torch."""

MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"
CARD_FILE = "README.md"
BUNDLE_FILES = (MANIFEST_FILE, WEIGHTS_FILE, CARD_FILE)
REPORT_FILE, METRICS_FILE = "report.html", "metrics.json"  # some models leave these beside the rest

# An exported study keeps its bundles in this folder, beside the table of when each took over.
MODELS_FOLDER = "models"
SWITCHES_FILE = "switches.csv"
