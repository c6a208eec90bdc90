"""Scoring, watching and comparing trained agents."""
