from .bridge import run_bridge as run_bridge
from .translation import RadarSettings as RadarSettings
