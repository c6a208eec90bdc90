"""The agents that keep a table of values."""
