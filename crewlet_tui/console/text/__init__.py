"""Text laid out as lines of toned spans. Nothing here knows of a screen."""
