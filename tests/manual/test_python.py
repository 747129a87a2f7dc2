import pandas as pd

from tests.manual.examples import run_page


def test_the_python_api(tmp_path):
    minutes = pd.date_range("2024-01-01", periods=1440, freq="min")
    pd.DataFrame({"timestamp": minutes, "activity": 300}).to_csv(tmp_path / "watch.csv", index=False)
    smaller = {"patients=40": "patients=14", "notes=False": "notes=False, epochs=1"}
    run_page("docs/reference/python.md", tmp_path, replacing=smaller)
    assert (tmp_path / "results" / "report.html").exists()
