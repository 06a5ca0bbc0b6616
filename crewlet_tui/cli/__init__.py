"""The command line. `commands` declares it, and each other module is imported only by what needs it."""
