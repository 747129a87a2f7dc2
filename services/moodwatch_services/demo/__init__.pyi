from .console import DemoConsole as DemoConsole
from .streaming import BUNDLE as BUNDLE, Story as Story, choose_story as choose_story, tell as tell
