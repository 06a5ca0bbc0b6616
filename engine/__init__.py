"""The crew's engine. engine.crew is its one door."""
