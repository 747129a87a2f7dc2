from .bridge import run_bridge as run_bridge
from .settings import RadarSettings as RadarSettings
