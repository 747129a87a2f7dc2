from .episode_graphs import draw_graph as draw_graph
from .figures import (
    FAINT_COLOR as FAINT_COLOR,
    SERIES_COLORS as SERIES_COLORS,
    as_svg as as_svg,
    confusion_plot as confusion_plot,
    interval_plot as interval_plot,
    line_plot as line_plot,
    reliability_plot as reliability_plot,
    report_axes as report_axes,
    roc_plot as roc_plot,
)
from .overview import Overview as Overview
from .pages import (
    ModelCard as ModelCard,
    as_json as as_json,
    number as number,
    percent as percent,
    render_page as render_page,
    table as table,
    with_interval as with_interval,
)
from .replay import render_replay_report as render_replay_report
from .summary import summarize_replay as summarize_replay
from .tables import (
    ALERT_COLUMNS as ALERT_COLUMNS,
    SCORE_COLUMNS as SCORE_COLUMNS,
    alert_rows as alert_rows,
    read_results as read_results,
    score_rows as score_rows,
)
