"""The parts that any screen is built from."""
