"""Playing an agent's test episodes, with no learning."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import gymnasium as gym
from pydantic import ConfigDict, Field

from agents.errors import InputError
from agents.settings import Checked, Count, Natural
from agents.subclassing.names import DEFINED
from agents.subclassing.overrides import accepted, overridden
from pglab.analysis.scores import Evaluation
from pglab.envs.making import Env, EnvMaker, bare_id, time_limit
from pglab.envs.tally import numbers_in
from pglab.parallel.place import MAX_JOBS
from pglab.runs.config import MAX_EPISODES, Config
from pglab.seeding import Use, derive, seeded_globals, stream
from play import play_qlearning

if TYPE_CHECKING:
    from agents.base import Agent
    from pglab.envs.pool import Pool

ENDLESS_LIMIT = 10_000
_TOGETHER = 16
_HOOKS = ("testing_episode", "wants_masks", "expect_mask")  # what else `play_qlearning` looks for


class Trial(Checked):
    """How an agent is tested."""

    # It has none, and with TensorFlow loaded the search for them takes a fifth of a second.
    model_config = ConfigDict(use_attribute_docstrings=False)

    episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES)]
    greedy: bool
    seed: Natural
    max_steps: Count | None
    together: Count = _TOGETHER  # the environments that are open at once
    jobs: Annotated[int, Field(ge=1, le=MAX_JOBS)] = 1  # the processes that step them
    other_task: str | None = None  # how the environment differs from the one in training

    def step_limit(self, own: int | None) -> int:
        """The environment's own time limit, unless it has none or `max_steps` is given."""
        return self.max_steps or own or ENDLESS_LIMIT


class _Episode(NamedTuple):
    total: float
    length: int
    info: dict[str, float] | None  # None if it was cut before it ended


def play_trial(
    agent: "Agent", make_env: Callable[[], Env], trial: Trial, together: int | None = None
) -> Evaluation:
    trial = trial.model_copy(update={"together": together or trial.together})
    with closing(Tester(agent, make_env)) as tester:
        return tester.play(trial)


class Tester:
    """Keeps its environments open from one trial to the next. It calls `on_step` as it plays."""

    def __init__(
        self,
        agent: "Agent",
        make_env: Callable[[], Env],
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self._agent, self._make_env, self._on_step = agent, make_env, on_step
        self._pool: Pool | None = None

    def play(self, trial: Trial) -> Evaluation:
        is_own = overridden(self._agent, "decide", "action_for")
        episodes, limit = self._through_decide(trial) if is_own else self._in_pool(trial)
        totals, lengths, infos = map(list, zip(*episodes, strict=True))
        how = trial.greedy, trial.seed, limit, infos.count(None), trial.other_task
        return Evaluation(totals, lengths, *how, [info or {} for info in infos])

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

    def _in_pool(self, trial: Trial) -> tuple[list[_Episode], int]:
        from pglab.envs.pool import Pool

        size = min(trial.episodes, trial.together)
        pool = self._pool = self._pool or Pool(self._make_env, size, self._agent, trial.jobs)
        rng = None if trial.greedy else stream(trial.seed, Use.TEST_NOISE)
        limit = trial.step_limit(pool.copies.time_limit)
        # Exactly `episodes` are begun and each is played out, so short ones are not favoured.
        waiting = iter(range(trial.episodes))
        playing: dict[int, int] = {}
        played: dict[int, _Episode] = {}
        while len(played) < trial.episodes:
            # Environments that cannot rest begin their episodes together.
            if not (playing and pool.copies.restless):
                free = (member for member in range(len(pool.x)) if member not in playing)
                if begun := dict(zip(free, waiting, strict=False)):
                    seeds = [derive(trial.seed, Use.TEST_RESET, n) for n in begun.values()]
                    pool.reset(list(begun), seeds)
                    playing |= begun
            self._on_step()
            _, ended = pool.step(sorted(playing), self._agent.choose(pool.x, rng))
            for i in [i for i in playing if i in ended or pool.tallies[i].length >= limit]:
                played[playing.pop(i)] = _Episode(*pool.tallies[i].restart(), ended.get(i))
        return [played[n] for n in range(trial.episodes)], limit

    def _through_decide(self, trial: Trial) -> tuple[list[_Episode], int]:
        """One episode after another, since a `decide` of the user's may remember what it saw."""
        agent = self._agent
        decide: Any = agent.decide
        if trial.greedy:
            if not accepted(decide, ["greedy"]):
                raise InputError(f"{type(agent).__name__}.decide takes no greedy argument")
            decide = partial(decide, greedy=True)
        hooks = {name: getattr(agent, name) for name in _HOOKS if hasattr(agent, name)}
        player, episodes = SimpleNamespace(decide=decide, **hooks), []
        with ExitStack() as stack:
            env = stack.enter_context(closing(self._make_env()))
            limited = _Limited(env, trial.step_limit(time_limit(env)), self._on_step)
            stack.enter_context(seeded_globals(derive(trial.seed, Use.TEST_NOISE)))
            if type(agent) in DEFINED:  # one of ours, whose own random numbers are left alone
                stack.callback(setattr, agent, "rng", agent.rng)
                agent.rng = stream(trial.seed, Use.TEST_NOISE)
            for n in range(trial.episodes):
                total = play_qlearning(limited, player, seed=derive(trial.seed, Use.TEST_RESET, n))
                episodes.append(_Episode(total, limited.length, limited.info))
        return episodes, limited.limit


class _Limited(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, limit: int, on_step: Callable[[], None]) -> None:
        super().__init__(env)
        self.limit, self.length, self._on_step = limit, 0, on_step
        self.info: dict[str, float] | None = None

    def reset(self, **kwargs: Any) -> Any:
        self.length = 0
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> Any:
        self._on_step()
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.length += 1
        self.info = numbers_in(info) if terminated or truncated else None
        is_cut = self.length >= self.limit and not terminated
        return observation, reward, terminated, truncated or is_cut, info


def open_at_once(env: str | EnvMaker, trained: Config | None) -> int:
    """How many environments a test may open. A simulator may allow no more than training opened."""
    spec = gym.registry.get(bare_id(env) or "")
    if (
        spec
        and str(spec.entry_point).startswith("gymnasium.envs.")
        and not spec.additional_wrappers
    ):
        return _TOGETHER  # Gymnasium's own have no such limit
    if trained is not None and trained.loop == "vector":
        return min(_TOGETHER, trained.agent_settings().batch[1])
    return 1
