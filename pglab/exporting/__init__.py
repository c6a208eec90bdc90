"""A policy as models that need nothing from this project."""
