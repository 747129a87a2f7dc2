"""`moodwatch model ...`"""

from pathlib import Path
from typing import Annotated

import typer

from moodwatch import models, pipeline
from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import DataFolder, Threshold, existing_store, settings_with, snapshot

app = typer.Typer(help="Change a running system's model or alert threshold.", no_args_is_help=True)


@app.command()
def use(
    bundle: Annotated[
        str,
        typer.Argument(metavar="BUNDLE", help="A bundle's folder, an installed model's name, or `detector`."),
    ],
    threshold: Threshold = None,
    data: DataFolder = None,
) -> None:
    """Have every scorer switch to a model, or to another alert threshold, without a restart."""
    from moodwatch.store import reading
    from moodwatch.store.data import read_switches
    from moodwatch.times import from_us
    from moodwatch_streams.stoppages import require_agreed_clock

    chosen = None if threshold is None else models.as_threshold(threshold)
    settings = settings_with(data=data)
    if settings.clock == "virtual":
        raise MoodwatchError("on a virtual clock, set MOODWATCH_MODEL; a threshold is tried with `replay`")
    folder = None if bundle == "detector" else Path(bundle)
    with existing_store(settings) as store:
        require_agreed_clock(store)
        model = models.load_scorer(folder)
        with reading(store) as db:
            before = next(reversed(read_switches(db)), None)
        switch = pipeline.switch_model(store, model, folder, chosen)
    own = model.info.alert_threshold
    at = (
        f"a threshold of {chosen}, in place of its own {own:g}" if chosen else f"its own threshold of {own:g}"
    )
    terminal.out.print(
        f"{switch.scorer} scores from {from_us(switch.time_us):%Y-%m-%d %H:%M:%S} UTC, at {at}."
    )
    if before and before.threshold and not chosen:
        terminal.err.print(f"This drops the site's threshold of {before.threshold} for {before.scorer}.")
    if model.info.trained_on_simulated:
        terminal.err.print(
            "It was trained on simulated people, so the detector scores everybody else, at its own threshold."
        )


@app.command("list")
def list_switches(data: DataFolder = None) -> None:
    """Show which model scored from when, and at which threshold."""
    from moodwatch.store.data import read_switches
    from moodwatch.times import from_us

    with snapshot(data) as db:
        switches = read_switches(db)
    rows = [
        (
            f"{from_us(switch.time_us):%Y-%m-%d %H:%M:%S}" if switch.time_us else "the start",
            switch.scorer,
            "setting" if switch.by_setting else "command",
            str(switch.threshold or "its own"),
        )
        for switch in switches
    ]
    if not switches or switches[0].time_us:
        rows.insert(0, ("the start", "detector", "default", "its own"))
    terminal.print_table(("from (UTC)", "model", "by", "threshold"), rows)
