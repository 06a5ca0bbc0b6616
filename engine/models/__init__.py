"""Neutral messages, wire formats, prices, routing, and the one door to a model."""
