"""What the first frame does without. Importing this module, off the event loop, makes it all ready."""

import engine.crew
from crewlet_tui.console import brief, composer, help

__all__ = ["brief", "composer", "engine", "help"]
