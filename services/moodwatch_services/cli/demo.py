"""`moodwatch demo`"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer

from moodwatch import models
from moodwatch.errors import MoodwatchError, has_extra, how_to_install
from moodwatch_services.cli import terminal

if TYPE_CHECKING:
    from socket import socket
    from zoneinfo import ZoneInfo

    from sqlalchemy import Engine

    from moodwatch.events import Alert, Score
    from moodwatch.models import Scorer
    from moodwatch_services.demo import Story


def demo(
    serve: Annotated[bool, typer.Option(help="Serve the console afterwards, until Ctrl-C.")] = True,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The console's port.", show_default="any that is free")
    ] = 0,
    detector: Annotated[
        bool, typer.Option("--detector", help="Score as a site does that has no model of its own yet.")
    ] = False,
) -> None:
    """Stream simulated patients through every stage, up to an alert, and then show the console."""
    from moodwatch.store import open_embedded
    from moodwatch_services.demo import BUNDLE, choose_story

    with ExitStack() as stack:
        listener = stack.enter_context(_listen(port)) if serve else None  # first, in case the port is taken
        terminal.out.print(
            "All of this is simulated. The model has not been validated on patients.", style="yellow"
        )
        if not detector and not has_extra("models"):
            terminal.out.print(
                f"The personal-baseline detector scores. For BD-Net, {how_to_install('models')}."
            )
            detector = True
        with terminal.progress_bars() as bars:
            bars.add_task("Loading the model and simulating patients", total=None)
            model = models.load_scorer(None if detector else BUNDLE)
            story = choose_story(model)
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="moodwatch-demo-")))
        store = open_embedded(folder)
        stack.callback(store.dispose)
        _stream(story, model, store)
        if listener:
            _show_console(story, model, store, folder, listener)


def _listen(port: int) -> "socket":
    from moodwatch_services.listening import listen
    from moodwatch_services.settings import HttpSettings

    return listen(HttpSettings.model_construct(port=port))


def _stream(story: "Story", model: "Scorer", store: "Engine") -> None:
    from moodwatch.events import Alert, EpochBlock, Score
    from moodwatch.times import DAY_US
    from moodwatch_services.demo import BUNDLE, tell

    zones = {patient.profile.patient_id: patient.profile.zone for patient in story.patients}
    threshold = terminal.risk(model.info.alert_threshold, model.info.risk_scale)
    terminal.out.print(
        f"Streaming {(story.end_us - story.start_us) / DAY_US:.1f} days of samples at 32/4/64/4 Hz, with"
        f" self-reports and notes, for {' and '.join(zones)}.\nTheir earlier weeks are loaded as epochs."
        f" An alert needs an onset risk of {threshold}.\n"
    )
    epochs, lead_time_days, told, alerted = 0, None, set(), set()
    with terminal.progress_bars(terminal.out) as bars:
        bar = bars.add_task("Streaming", total=story.end_us - story.start_us)
        for now_us, outputs in tell(story, model, store):
            bars.update(bar, completed=now_us - story.start_us)
            for output in outputs:
                if isinstance(output, EpochBlock):
                    epochs += len(output.unpack()[0])
                elif isinstance(output, Score):
                    _print_score(output, zones[output.patient_id])
                elif isinstance(output, Alert) and (news := (output.alert_id, output.onset)) not in told:
                    # An alert comes again whenever it changes. Only its lead time is news.
                    told.add(news)
                    if output.status != "resolved" or output.lead_time_days:
                        _print_alert(output, zones[output.patient_id])
                    lead_time_days = lead_time_days or output.lead_time_days
                    if output.kind == "onset":
                        alerted.add(output.patient_id)
    if lead_time_days is None:
        raise MoodwatchError("the stream ended without an alert before the onset")
    if (well_id := story.patients[1].profile.patient_id) in alerted:
        terminal.out.print(f"{well_id} stays well, so that alert was false.")
    terminal.out.print(
        f"\nCleaned {epochs:,} epochs. This onset was picked because the model foresees it; most it does not."
    )
    if model.info.trained_on_simulated:
        terminal.out.print(f"The model card has the figures: {BUNDLE / 'README.md'}")


def _show_console(story: "Story", model: "Scorer", store: "Engine", folder: Path, listener: "socket") -> None:
    from moodwatch_services.demo import DemoConsole

    with terminal.progress_bars() as bars:
        bars.add_task("Adding patients who have alerts to act on", total=None)
        console = DemoConsole(story, model, store, folder)

    url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    def print_link() -> None:
        terminal.out.print(
            f"\nThis link signs you in to the console once:\n{console.link(url)}", style="bold"
        )

    def print_links_on_request() -> None:
        # Unbuffered, since a thread that holds the buffer's lock would hold up the exit.
        while os.read(sys.stdin.fileno(), 1024):
            print_link()

    print_link()
    terminal.out.print("Ctrl-C stops the demo, and nothing is kept.")
    if sys.stdin.isatty():
        terminal.out.print("Press Enter for another link.")
        Thread(target=print_links_on_request, daemon=True).start()
    console.serve(listener)


def _print_score(score: "Score", zone: "ZoneInfo") -> None:
    risk = (
        "too little data"
        if score.onset_risk is None
        else f"onset risk {terminal.risk(score.onset_risk, score.risk_scale)}"
    )
    terminal.out.print(f"{score.time.astimezone(zone):%a %d %b %R}  {score.patient_id}  {risk}", style="dim")


def _print_alert(alert: "Alert", zone: "ZoneInfo") -> None:
    when = f"{alert.time.astimezone(zone):%a %d %b %R}"
    if alert.onset and alert.lead_time_days:
        terminal.out.print(
            f"ONSET CONFIRMED for {alert.patient_id}: it began on {alert.onset.astimezone(zone):%a %d %b}."
            f" The alert of {when} had a lead time of {alert.lead_time_days:.1f} days.",
            style="bold green",
        )
        return
    heading = f"{when}  {alert.patient_id}  {alert.kind.upper()} ALERT"
    is_onset = alert.kind == "onset"
    terminal.out.print(
        heading + (f", likely {alert.polarity}" if is_onset else ""), style="bold red" if is_onset else "bold"
    )
    for reason in alert.reasons:
        terminal.out.print(f"    - {reason}")
