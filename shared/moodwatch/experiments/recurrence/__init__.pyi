from .paper.reproduction import reproduce as reproduce
from .paper.worlds import ReproductionPlan as ReproductionPlan
from .trainer import train_recurrence as train_recurrence
