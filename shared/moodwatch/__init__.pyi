from .io.recordings import read_recording as read_recording
from .io.study import read_study as read_study
from .models.loading import load_model as load_model
from .pipeline.study_replay import replay as replay
from .signals.tables import clean as clean
from .simulation.study import simulate as simulate
