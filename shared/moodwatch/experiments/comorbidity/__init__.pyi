from . import train as train
from .card import model_card as model_card
from .network import PAGE_FILE as PAGE_FILE, find_network as find_network, write_network as write_network
