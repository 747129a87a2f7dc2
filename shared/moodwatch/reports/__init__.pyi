from . import figures as figures
from .cards import ModelCard as ModelCard, table as table
from .episode_graphs import draw_graph as draw_graph
from .overview import Overview as Overview
from .pages import (
    as_json as as_json,
    number as number,
    percent as percent,
    render as render,
    with_interval as with_interval,
)
from .replay import render_replay_report as render_replay_report
from .summary import summarize_replay as summarize_replay
from .tables import (
    ALERT_COLUMNS as ALERT_COLUMNS,
    SCORE_COLUMNS as SCORE_COLUMNS,
    read_results as read_results,
    result_row as result_row,
)
