"""The loops that feed an agent's one `update`. None of them knows an algorithm."""
