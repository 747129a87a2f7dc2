from . import train as train
from .card import model_card as model_card
from .paper.reproduce import reproduce as reproduce
from .paper.worlds import Plan as Plan
