"""The main screen: its panes, and the boxes in which the operator writes to the crew."""
