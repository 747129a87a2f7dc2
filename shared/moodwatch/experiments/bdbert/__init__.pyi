from .adapting import adapt as adapt
from .card import encoder_card as encoder_card
from .corpus import read_corpus as read_corpus
from .presets import PRESETS as PRESETS
