"""Compiling, and every short cut. An algorithm needs only the three loops that are named here."""

from agents.xla.control import averaged, repeat, scan

__all__ = ["averaged", "repeat", "scan"]
