import os
import re

import pytest
import typer
from typer.testing import CliRunner

from moodwatch_services.cli.serve import doctor as command


class Report:
    def __init__(self, result):
        self.exit_code, self.text = result.exit_code, result.output
        self._findings = re.findall(r"^(\w+) +(\w+) +(.*(?:\n +-> .*)?)", self.text, re.MULTILINE)

    def __call__(self, level, subject=None):
        """All that was found at this level, with the remedies."""
        return "\n".join(text for *kind, text in self._findings if kind == [level, subject or kind[1]])


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """Keyword arguments are settings. The folder `data` of `tmp_path` is the embedded store."""
    app = typer.Typer()
    app.command()(command)
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("MOODWATCH_")]:
        monkeypatch.delenv(name)

    def run(*arguments, env=None, **settings):
        variables = {f"MOODWATCH_{name.upper()}": str(v) for name, v in ({"data": "data"} | settings).items()}
        # Named here, HF_HUB_OFFLINE is put back when the command has ended.
        variables |= {"HF_HUB_OFFLINE": None, **(env or {})}
        report = Report(CliRunner().invoke(app, list(arguments), env=variables, catch_exceptions=False))
        assert report.exit_code == bool(report("failed"))
        return report

    return run
