"""Gathering steps until they make the batch that an update wants."""

from collections.abc import Sequence

import numpy as np

from agents.errors import InputError
from agents.experience.rollout import Layout
from agents.experience.spaces import Array
from agents.settings.common import Settings, Sizes, padded_length

MAX_EPISODE_STEPS = 1_000_000


def side_by_side(episodes: Sequence[Sequence[Array]]) -> Array:
    """Whole episodes as a table [time, episodes, width], padded with zeros."""
    length = padded_length(max(map(len, episodes)))
    table = np.zeros((length, len(episodes), len(episodes[0][0])), np.float32)
    for column, episode in enumerate(episodes):
        table[: len(episode), column] = episode
    return table


def require_end(steps: int, settings: Settings, sizes: Sizes) -> None:
    """Stop an agent that waits for an episode's end before it waits for ever, or fills memory."""
    if steps > 1 and padded_length(steps) > padded_length(steps - 1):
        settings.require_room(sizes, steps)
    if steps > MAX_EPISODE_STEPS:
        raise InputError(
            f"an episode passed {MAX_EPISODE_STEPS:,} steps, and this agent learns from whole "
            "episodes; give the environment a time limit (max_episode_steps)"
        )


class Buffer:
    """Gathers one environment's transitions until they make the batch that an update wants."""

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        self._settings, self._sizes = settings, sizes
        self._n_steps, self._envs = settings.batch
        self.rows: list[Array] = []
        self._bounds = [0]  # where each episode starts in `rows`

    def add(self, row: Array) -> Array | None:
        """Returns the batch, when this row completes one."""
        self.rows.append(row)
        if self._n_steps is not None:
            if len(self.rows) < self._n_steps * self._envs:
                return None
            table = np.array(self.rows)[:, np.newaxis]
        else:
            require_end(len(self.rows) - self._bounds[-1], self._settings, self._sizes)
            if row[Layout.TERMINATED] or row[Layout.TRUNCATED]:
                self._bounds.append(len(self.rows))
            if len(self._bounds) <= self._envs:
                return None
            spans = zip(self._bounds, self._bounds[1:], strict=False)
            table = side_by_side([self.rows[start:stop] for start, stop in spans])
        self.rows, self._bounds = [], [0]
        return table

    def abandon_episode(self) -> None:
        """Keep an unfinished episode from running into the next one."""
        if self._n_steps is None:
            del self.rows[self._bounds[-1] :]
        elif self.rows:
            self.rows[-1][Layout.TRUNCATED] = 1.0
