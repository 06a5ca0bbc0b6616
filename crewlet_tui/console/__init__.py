"""The console: it sends commands to the crew and draws its records."""
