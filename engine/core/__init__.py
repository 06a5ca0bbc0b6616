"""What every layer shares: events, stops, secrets, and the queue of things that need the operator."""
