from .adapting import PRESETS as PRESETS, adapt as adapt
from .corpus import read_corpus as read_corpus
