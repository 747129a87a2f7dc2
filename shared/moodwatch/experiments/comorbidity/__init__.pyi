from .network import PAGE_FILE as PAGE_FILE, find_network as find_network, write_network as write_network
from .trainer import ComorbidityPlan as ComorbidityPlan, ComorbidityTrainer as ComorbidityTrainer
