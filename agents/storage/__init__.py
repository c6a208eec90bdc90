"""Saving and opening agents."""
