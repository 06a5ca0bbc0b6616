"""What the first frame does without. Importing this module, off the event loop, makes it all ready."""

import engine.crew
from crewlet_tui.console.main import brief, composer
from crewlet_tui.console.widgets import help

__all__ = ["brief", "composer", "engine", "help"]
