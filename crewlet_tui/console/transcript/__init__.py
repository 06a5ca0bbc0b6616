"""Reading a turn: its pane, its exact prompt, and search."""
