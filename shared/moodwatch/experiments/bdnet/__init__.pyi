from . import distill as distill, train as train, tune as tune
from .card import model_card as model_card
from .cohort import require_episodes as require_episodes, split_study as split_study
from .comparison import compare as compare
from .job import Job as Job
from .tuning import Tuning as Tuning
