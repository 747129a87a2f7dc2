from .comparison import compare as compare
from .dataset import BdNetJob as BdNetJob
from .options import choose_preset as choose_preset, make_job as make_job
from .search import search_settings as search_settings
from .splits import split_study as split_study
from .trainer import train_student as train_student
