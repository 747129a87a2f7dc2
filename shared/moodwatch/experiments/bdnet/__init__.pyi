from .comparison import compare as compare
from .dataset import BdNetJob as BdNetJob
from .days import split_study as split_study
from .options import choose_preset as choose_preset, make_job as make_job
from .search import search_settings as search_settings
from .trainer import train_student as train_student
