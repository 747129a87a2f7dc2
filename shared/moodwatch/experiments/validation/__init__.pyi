from .depresjon import validate_depresjon as validate_depresjon
from .digibp import validate_digibp as validate_digibp
