"""Tiny tasks with known answers, each of which needs one more part of an agent to work.

Each kind of choice comes twice, with the actions swapped, so that no favourite action can pass.
"""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

ACTIONS = 2
END = "end"


class Move(NamedTuple):
    reward: float
    to: str = END
    ends: bool = True


class State(NamedTuple):
    right: Move
    wrong: Move
    kind: str | None = None  # what the choice here tests; None if there is nothing to choose
    right_action: int = 0


class Probe(NamedTuple):
    states: Mapping[str, State]
    starts: list[str]
    gamma: float


def _both_ways(kind: str, right: Move, wrong: Move, copies: int = 1) -> dict[str, State]:
    return {f"{kind} {i}": State(right, wrong, kind, i % 2) for i in range(2 * copies)}


def _with_prizes(choices: dict[str, State], gamma: float) -> Probe:
    prizes = {"treasure": State(Move(2), Move(2)), "pit": State(Move(-2), Move(-2))}
    return Probe(choices | prizes, list(choices), gamma)


def bandit() -> Probe:
    """One step. The right action pays 1, and the wrong one -1."""
    states = _both_ways("now", Move(1), Move(-1), copies=2)
    return Probe(states, list(states), 0.9)


def delay() -> Probe:
    """A small cost leads to a treasure, and a small gift to a pit; or the episode ends there.

    Only `done` tells the two apart, and they call for opposite choices.
    """
    later = _both_ways("later", Move(-0.4, "treasure", False), Move(0.4, "pit", False))
    ending = _both_ways("ending", Move(0.4, "pit"), Move(-0.4, "treasure"))
    return _with_prizes(later | ending, 0.9)


def discount() -> Probe:
    """The same, but some gifts are worth more than the treasure, once that has been discounted."""
    later = _both_ways("later", Move(-0.2, "treasure", False), Move(0.2, "pit", False))
    sooner = _both_ways("sooner", Move(1.6, "pit", False), Move(-1.6, "treasure", False))
    return _with_prizes(later | sooner, 0.4)


def sequence(length: int = 4) -> Probe:
    """Several choices in a row. A wrong one costs 1 at once, and changes nothing else."""
    states = {}
    for step, track in np.ndindex(length, 2):
        to, ends = (f"{step + 1} {track}", False) if step + 1 < length else (END, True)
        right_action = (step // 2 + track) % 2
        states[f"{step} {track}"] = State(
            Move(0, to, ends), Move(-1, to, ends), "own", right_action
        )
    return Probe(states, ["0 0", "0 1"], 0.9)


class ProbeEnv(gym.Env[Any, Any]):
    """A probe, whose states are numbers or one-hot vectors. It notes each choice that is made."""

    def __init__(self, probe: Probe, one_hot: bool, seed: int) -> None:
        self._probe, self._names, self._one_hot = probe, [*probe.states, END], one_hot
        count = len(self._names)
        vectors = gym.spaces.Box(0.0, 1.0, (count,))
        self.observation_space = vectors if one_hot else gym.spaces.Discrete(count)
        self.action_space = gym.spaces.Discrete(ACTIONS, seed=seed)
        self._starts = cycle(np.random.default_rng(seed).permutation(probe.starts * 30).tolist())
        self._state, self.steps = END, 0
        self.choices: dict[str, list[bool]] = {n: [] for n, s in probe.states.items() if s.kind}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        # An episode that ended in sight of a state is followed by one that begins there. So the
        # trap is the same for an agent that reads on into the next episode.
        self._state = next(self._starts) if self._state == END else self._state
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        number = np.asarray(action)
        if number.size != 1 or number.item() not in range(ACTIONS):
            raise ValueError(f"decide should return 0 or 1 here, not {action!r:.60}")
        state = self._probe.states[self._state]
        is_right = number.item() == state.right_action
        if state.kind:
            self.choices[self._state].append(is_right)
        move = state.right if is_right else state.wrong
        self._state, self.steps = move.to, self.steps + 1
        return self._observe(), float(move.reward), move.ends, False, {}

    def shares(self, latest: int) -> dict[str, list[float]]:
        """For each kind of choice, how often the `latest` were right in each of its states."""
        shares: dict[str, list[float]] = {}
        for name, made in self.choices.items():
            kind = str(self._probe.states[name].kind)
            shares.setdefault(kind, []).append(float(np.mean(made[-latest:])))
        return shares

    def _observe(self) -> Any:
        index = self._names.index(self._state)
        return np.eye(len(self._names), dtype=np.float32)[index] if self._one_hot else index


class EchoEnv(ProbeEnv):
    """The bandit's choices, each made six times running and paid twice: then, and a step later.

    So it can be learned by an agent that takes its rewards or its observations a step too late.
    """

    _count, _last_reward = 0, 0.0

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        state, self._count = self._state, (self._count + 1) % 6
        observation, reward, *_ = super().step(action)
        paid, self._last_reward = reward + self._last_reward, reward * bool(self._count)
        if self._count:
            self._state = state
            observation = self._observe()
        return observation, paid, not self._count, False, {}


def every_share(shares: Mapping[str, Iterable[float]]) -> list[float]:
    return [share for of_a_kind in shares.values() for share in of_a_kind]
