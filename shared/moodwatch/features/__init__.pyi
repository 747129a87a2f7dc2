from .baseline import SIGNALS as SIGNALS, signal_matrix as signal_matrix
from .builder import (
    NeededInputs as NeededInputs,
    WeekBuilder as WeekBuilder,
)
from .chart import (
    WEEK_DAYS as WEEK_DAYS,
    Chart as Chart,
    History as History,
    latest_episodes as latest_episodes,
)
from .clock import (
    EPOCHS_PER_DAY as EPOCHS_PER_DAY,
    EPOCHS_PER_HOUR as EPOCHS_PER_HOUR,
    local_clock_us as local_clock_us,
)
from .day_table import days_reaching as days_reaching
from .days import daily_table as daily_table, measure_rhythm as measure_rhythm
from .drift import (
    Reference as Reference,
    describe_inputs as describe_inputs,
    population_stability as population_stability,
    week_mean_row as week_mean_row,
    week_means as week_means,
)
from .episodes import (
    RAISED as RAISED,
    EpisodeSpans as EpisodeSpans,
    labelled as labelled,
    severity_of as severity_of,
    state_from_ratings as state_from_ratings,
    state_of as state_of,
)
from .fingerprint import CODE_FINGERPRINT as CODE_FINGERPRINT
from .imputation import impute as impute
from .measure_types import Measure as Measure, Wording as Wording
from .measures import (
    ADDED_MEASURES as ADDED_MEASURES,
    MEASURE_COLUMN as MEASURE_COLUMN,
    MEASURES as MEASURES,
    RECORDED_MEASURES as RECORDED_MEASURES,
    RHYTHM_GROUPS as RHYTHM_GROUPS,
    RHYTHM_MEASURES as RHYTHM_MEASURES,
    SELF_REPORT_MEASURES as SELF_REPORT_MEASURES,
    SUMMARY_MEASURES as SUMMARY_MEASURES,
    WRISTBAND_MEASURES as WRISTBAND_MEASURES,
)
from .shifts import (
    DOWN as DOWN,
    RATING_STANDS_DAYS as RATING_STANDS_DAYS,
    UP as UP,
    Shift as Shift,
    find_shifts as find_shifts,
    latest_levels as latest_levels,
    shift_evidence as shift_evidence,
    tell_shift as tell_shift,
    tell_values as tell_values,
)
from .sleep import find_rest as find_rest, while_worn as while_worn
from .studies import (
    daily_features as daily_features,
    study_epochs as study_epochs,
    study_history as study_history,
)
from .timeline import REACH_US as REACH_US, Timeline as Timeline
from .week import (
    RUN_IN_DAYS as RUN_IN_DAYS,
    SHIFT_DAYS as SHIFT_DAYS,
    WEEK_EPOCHS as WEEK_EPOCHS,
    WEEK_US as WEEK_US,
    Week as Week,
    gaps_in as gaps_in,
    outages_in as outages_in,
)
from .wristband_day import WristbandDay as WristbandDay, day_span_us as day_span_us
