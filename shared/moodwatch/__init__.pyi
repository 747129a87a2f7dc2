from .io.recordings import read_recording as read_recording
from .io.study import read_study as read_study
from .models.loading import load_model as load_model
from .signals.tables import clean as clean
