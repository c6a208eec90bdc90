"""The user's functions that are called between updates."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from agents.base import Agent
from pglab.analysis.scores import Evaluation
from pglab.runs.extras import Callback
from pglab.runs.folder import Run
from pglab.runs.recorder import Recorder
from pglab.training.validation import Validation


class State:
    """What a callback is given."""

    def __init__(self, recorder: Recorder, evaluation: Evaluation | None) -> None:
        self._agent = recorder.agent
        self.run: Run = recorder.run
        self.seed = recorder.run.config.seed
        self.steps, self.episodes = recorder.steps, recorder.episodes
        self.updates, self.seconds = self._agent.updates, recorder.seconds
        self.returns = list(recorder.recent_returns)  # of the latest 20 episodes, oldest first
        self.diagnostics = dict(recorder.diagnostics)  # of the latest update
        self.evaluation = evaluation  # the one made since the last call, if there was one
        self._weights: int | None = None

    @property
    def agent(self) -> Agent:
        """The very agent that is training. A change to it takes effect at once."""
        if self._weights is None:
            self._weights = self._checksum()
        return self._agent

    def has_new_weights(self) -> bool:
        return self._weights is not None and self._weights != self._checksum()

    def _checksum(self) -> int:
        weights = getattr(self._agent.networks.get("actor"), "weights", [])
        return zlib.crc32(b"".join(weight.numpy().tobytes() for weight in weights))

    def __repr__(self) -> str:
        return f"State(seed={self.seed}, steps={self.steps}, episodes={self.episodes})"


class Callbacks:
    def __init__(
        self, recorder: Recorder, functions: Sequence[Callback], validation: Validation | None
    ) -> None:
        self._recorder, self._functions, self._validation = recorder, functions, validation
        self._told: Any = None
        # A run that they stopped asks them again before it takes a step.
        self.due = recorder.steps + (recorder.run.position.stopped != "callback")

    def visit(self) -> None:
        recorder = self._recorder
        latest = self._validation.latest if self._validation else None
        state = State(recorder, None if latest is self._told else latest)
        self._told = latest
        for function in self._functions:
            answer = function(state)
            # Only True, since a function may well return a count or a list by the way.
            if isinstance(answer, bool | np.bool_) and answer:
                recorder.stopped = recorder.stopped or "callback"
        if state.has_new_weights():
            state.agent.programs.refresh()
        every = recorder.run.config.callback_every
        self.due = (recorder.steps // every + 1) * every
