from .cohort import SimulatedPatient as SimulatedPatient, simulate_patient as simulate_patient
from .study import Recipe as Recipe, write_study as write_study
from .tables import read_true_risk as read_true_risk
