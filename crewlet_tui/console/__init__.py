"""The console: it sends commands to the crew and draws its records.

`main` is the first screen, which holds `floor` and the turn pane of `transcript`. `history` and `office` hold
the other screens. All are built from `widgets` and `text`, and only `main` imports another of them.
"""
