"""One turn: the seat queue, the round loop, phases, checks, workers and steering."""
