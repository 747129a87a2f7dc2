import re
import subprocess
import sys


def test_the_demo_prints_an_onset_alert_and_then_its_lead_time(moodwatch_cli):
    done = moodwatch_cli("demo", "--no-serve")
    assert done.returncode == 0, done.stderr
    assert re.search(r"simulated.*ONSET ALERT.*\n    - .*lead time of \d+\.\d days", done.stdout, re.DOTALL)


def test_help_loads_no_heavy_library():
    script = (
        "import sys, moodwatch_services.cli.main; print(*{'numpy', 'pydantic', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
