"""Scoring an agent on Gymnasium's own environment."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any

import gymnasium as gym
from pydantic import Field

from agents.errors import InputError
from agents.settings import Checked, Count, Natural
from agents.storage.archive import StrPath
from agents.subclassing.names import DEFINED
from agents.subclassing.overrides import accepted, overridden
from pglab.envs import atari
from pglab.envs.making import Env, EnvMaker, Maker, bare_id, time_limit
from pglab.runs.config import Config
from pglab.runs.folder import Run, as_run
from pglab.runs.matching import task_difference, trusted_env
from pglab.seeding import Use, derive, seeded_globals, stream
from pglab.text import score_format
from play import play_qlearning

if TYPE_CHECKING:
    from agents.base import Agent

ENDLESS_LIMIT = 10_000
_TOGETHER = 16
_HOOKS = ("testing_episode", "wants_masks", "expect_mask")  # what else `play_qlearning` looks for


class Trial(Checked):
    """How an agent is tested."""

    episodes: Annotated[int, Field(ge=1, le=10_000_000)]
    greedy: bool
    seed: Natural
    max_steps: Count | None
    together: Count = _TOGETHER  # the environments that are open at once
    other_task: str | None = None  # how the environment differs from the one in training

    def step_limit(self, own: int | None) -> int:
        """The environment's own time limit, unless it has none or `max_steps` is given."""
        return self.max_steps or own or ENDLESS_LIMIT


@dataclass(frozen=True)
class Evaluation:
    returns: list[float]
    lengths: list[int]
    greedy: bool
    seed: int
    max_steps: int
    cut: int  # episodes that had not ended after `max_steps`
    other_task: str | None = None  # how the environment differed from the one in training

    @property
    def mean(self) -> float:
        return fmean(self.returns)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% confidence interval of this one agent's mean return."""
        return _interval(self.returns)

    def to_dict(self) -> dict[str, Any]:
        summary = {"mean": self.mean, "interval": self.interval, "episodes": len(self.returns)}
        return {**summary, **vars(self)}

    def __str__(self) -> str:
        return self.summary + _caution(self.other_task)

    @property
    def summary(self) -> str:
        actions = "greedy" if self.greedy else "sampled"
        count = len(self.returns)
        mean, interval = _in_words(self.mean, self.interval)
        text = f"mean return {mean} over {count:,} {actions} episode{'s' * (count > 1)}{interval}"
        if self.cut:
            text += f"; {self.cut:,} had not ended at the limit of {self.max_steps:,} steps"
        return text


@dataclass(frozen=True)
class StudyEvaluation:
    """Each seed's test. Here the interval is over seeds, so it speaks for the method."""

    seeds: dict[int, Evaluation]

    @property
    def mean(self) -> float:
        return fmean(test.mean for test in self.seeds.values())

    @property
    def interval(self) -> tuple[float, float] | None:
        return _interval([test.mean for test in self.seeds.values()])

    @property
    def other_task(self) -> str | None:
        return next(iter(self.seeds.values())).other_task

    def to_dict(self) -> dict[str, Any]:
        seeds = {seed: test.to_dict() for seed, test in self.seeds.items()}
        summary = {"mean": self.mean, "interval": self.interval, "other_task": self.other_task}
        return {**summary, "seeds": seeds}

    def __str__(self) -> str:
        lines = [f"seed {seed}: {test.summary}" for seed, test in self.seeds.items()]
        mean, interval = _in_words(self.mean, self.interval)
        overall = f"mean of {len(self.seeds)} seeds {mean}{interval}"
        return "\n".join([*lines, overall]) + _caution(self.other_task)


def _interval(scores: list[float]) -> tuple[float, float] | None:
    from pglab.statistics import confidence_interval  # SciPy is slow to import

    return confidence_interval(scores)


def _in_words(mean: float, interval: tuple[float, float] | None) -> tuple[str, str]:
    form = score_format(*(interval or [mean]))
    ends = f" (95% interval {interval[0]:{form}} to {interval[1]:{form}})" if interval else ""
    return f"{mean:{form}}", ends


def _caution(other_task: str | None) -> str:
    return (
        f"\nThis is another task than the one trained on: it has {other_task}."
        if other_task
        else ""
    )


def evaluate(
    source: "Run | StrPath | Agent",
    env: str | EnvMaker | None = None,
    *,
    episodes: int = 100,
    greedy: bool = False,
    seed: int = 0,
    max_steps: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
) -> Evaluation | StudyEvaluation:
    """Score a run's latest agent, each of a study's, or any object with `decide`.

    `env` defaults to the run's. Another may be named, and then the result's `other_task` says how
    it differs. An episode with no time limit is cut after `max_steps`, 10,000 by default. The
    agent's weights and random numbers are left as they were.
    """
    trial = Trial.check(
        {"episodes": episodes, "greedy": greedy, "seed": seed, "max_steps": max_steps}
    )
    if hasattr(source, "decide") or as_run(source).config.seeds is None:
        return play_trial(*agent_and_env(source, env, env_kwargs or {}, trial))
    study = as_run(source)
    if sum(run.finished for run in study.runs) < (study.config.seeds or 1):
        raise InputError(f"{study.folder} is unfinished; resume it, or evaluate one of its seeds")
    return evaluate_seeds(study.runs, env, env_kwargs or {}, trial)


def evaluate_seeds(
    runs: list[Run], env: str | EnvMaker | None, env_kwargs: dict[str, Any], trial: Trial
) -> StudyEvaluation:
    """Score runs that differ only in their seeds."""
    agent, make_env, trial = agent_and_env(runs[0], env, env_kwargs, trial)
    tests: dict[int, Evaluation] = {}
    for run in runs:
        run.restore(agent)  # into the same agent, whose policy is compiled already
        # Each seed meets start states of its own, so the interval takes in their luck too.
        own = trial.model_copy(update={"seed": trial.seed + len(tests)})
        tests[run.config.seed] = play_trial(agent, make_env, own)
    return StudyEvaluation(tests)


def play_trial(
    agent: "Agent", make_env: Callable[[], Env], trial: Trial, together: int | None = None
) -> Evaluation:
    if overridden(agent, "decide", "action_for"):
        return _play_through_decide(agent, make_env, trial)

    from pglab.envs.pool import Pool

    rng = None if trial.greedy else stream(trial.seed, Use.TEST_NOISE)
    choose = partial(agent.choose, rng=rng)
    returns, lengths, cut = [0.0] * trial.episodes, [0] * trial.episodes, 0
    # Exactly `episodes` are begun and each is played out, so short ones are not favoured.
    waiting = iter(range(trial.episodes))
    playing: dict[int, int] = {}
    with closing(Pool(make_env, min(trial.episodes, together or trial.together), agent)) as pool:
        limit = trial.step_limit(pool.copies.time_limit)
        free = list(range(len(pool.x)))
        while True:
            for member, episode in zip(free, waiting, strict=False):
                playing[member] = episode
                pool.reset(member, derive(trial.seed, Use.TEST_RESET, episode))
            if not playing:
                return Evaluation(
                    returns, lengths, trial.greedy, trial.seed, limit, cut, trial.other_task
                )
            _, ended = pool.step(sorted(playing), choose(pool.x))
            free = [i for i in playing if i in ended or pool.tallies[i].length >= limit]
            cut += len(free) - len(ended)
            for member in free:
                episode = playing.pop(member)
                returns[episode], lengths[episode] = pool.tallies[member].restart()


def _play_through_decide(agent: Any, make_env: Callable[[], Env], trial: Trial) -> Evaluation:
    """One episode after another, since a `decide` of the user's own may remember what it saw."""
    decide = agent.decide
    if trial.greedy:
        if not accepted(decide, ["greedy"]):
            raise InputError(f"{type(agent).__name__}.decide takes no greedy argument")
        decide = partial(decide, greedy=True)
    hooks = {name: getattr(agent, name) for name in _HOOKS if hasattr(agent, name)}
    player, returns, lengths, cut = SimpleNamespace(decide=decide, **hooks), [], [], 0
    with ExitStack() as stack:
        env = stack.enter_context(closing(make_env()))
        limited = _Limited(env, trial.step_limit(time_limit(env)))
        stack.enter_context(seeded_globals(derive(trial.seed, Use.TEST_NOISE)))
        if type(agent) in DEFINED:  # one of ours, whose own random numbers are left as they were
            stack.callback(setattr, agent, "rng", agent.rng)
            agent.rng = stream(trial.seed, Use.TEST_NOISE)
        for episode in range(trial.episodes):
            seed = derive(trial.seed, Use.TEST_RESET, episode)
            returns.append(play_qlearning(limited, player, seed=seed))
            lengths.append(limited.length)
            cut += limited.was_cut
    limit = limited.limit
    return Evaluation(returns, lengths, trial.greedy, trial.seed, limit, cut, trial.other_task)


class _Limited(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, limit: int) -> None:
        super().__init__(env)
        self.limit, self.length, self.was_cut = limit, 0, False

    def reset(self, **kwargs: Any) -> Any:
        self.length = 0
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.length += 1
        self.was_cut = self.length >= self.limit and not (terminated or truncated)
        return observation, reward, terminated, truncated or self.was_cut, info


def agent_and_env(
    source: "Run | StrPath | Agent",
    env: str | EnvMaker | None,
    env_kwargs: dict[str, Any],
    trial: Trial,
) -> tuple["Agent", Maker, Trial]:
    """The agent that `source` stands for, a maker of environments for it, and `trial` to suit."""
    run = None if hasattr(source, "decide") else as_run(source)
    named_by_user = env is not None or bool(env_kwargs)
    if run is not None:
        env = trusted_env(run.config.env, env, run.folder)
        if bare_id(env) == bare_id(run.config.env):
            env_kwargs = {**run.config.env_kwargs, **env_kwargs}
    elif env is None:
        raise InputError("name an environment for the agent to play in")
    elif atari.is_game(env) and hasattr(source, "observation_space"):
        env_kwargs = {**atari.frames_of(source.observation_space), **env_kwargs}
    make_env = Maker(env, env_kwargs)
    with closing(make_env()) as example:
        agent: Any = source if run is None else run.load_agent()
        if type(agent) in DEFINED:
            _require_fit(agent, example)
        other_task = None if run is None else task_difference(run, env, env_kwargs, example)
    if other_task and not named_by_user:
        raise InputError(
            f"{env} has changed since training: it has {other_task}; "
            f"to use it all the same, name it yourself (--env {env})"
        )
    together = open_at_once(env, run.config if run else None)
    return (
        agent,
        make_env,
        trial.model_copy(update={"together": together, "other_task": other_task}),
    )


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


def _require_fit(agent: "Agent", env: Env) -> None:
    from agents.experience.space_json import describe

    # Only an observation's bounds may differ, since the networks never see them.
    def form(description: Any) -> Any:
        if isinstance(description, dict):
            ignored = ("low", "high", "dtype")
            return {key: form(part) for key, part in description.items() if key not in ignored}
        return list(map(form, description)) if isinstance(description, list) else description

    if form(describe(agent.observation_space)) != form(describe(env.observation_space)):
        what, own, other = "observations", agent.observation_space, env.observation_space
    elif agent.action_space != env.action_space:
        what, own, other = "actions", agent.action_space, env.action_space
    else:
        return
    own_text, other_text = (
        f"Box{s.shape}" if what == "observations" and s.shape else str(s) for s in (own, other)
    )
    raise InputError(
        f"the agent does not fit this environment: its {what} are {own_text:.100}, "
        f"and the environment's are {other_text:.100}"
    )
