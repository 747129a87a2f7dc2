from . import epochs as epochs, errors as errors, features as features, models as models
from .experiments.bdnet.options import train as train
from .features.studies import daily_features as daily_features
from .io.recordings import read_recording as read_recording
from .io.study import read_study as read_study
from .models.loading import load_model as load_model
from .pipeline.cleaned import clean as clean
from .pipeline.study_replay import replay as replay
from .simulation.study import simulate as simulate
