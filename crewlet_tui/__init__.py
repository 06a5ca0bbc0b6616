"""The command line and the console. They send commands to the crew and draw its records."""
