"""A run's folder: its config, logs and checkpoint."""
