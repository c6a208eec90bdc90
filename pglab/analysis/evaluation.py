"""Scoring an agent on Gymnasium's own environment."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from agents.errors import InputError
from agents.settings import Checked, Count, Natural
from agents.storage.archive import StrPath
from pglab.envs.making import Env, EnvMaker, make
from pglab.runs.folder import Run, as_run
from pglab.seeding import Use, derive, stream
from pglab.training.train import trusted_env

if TYPE_CHECKING:
    from agents.base import Agent

ENDLESS_LIMIT = 10_000
_TOGETHER = 16


class Trial(Checked):
    """How an agent is tested."""

    episodes: Annotated[int, Field(ge=1, le=10_000_000)]
    greedy: bool
    seed: Natural
    max_steps: Count | None

    def step_limit(self, env: Env) -> int:
        """The environment's own time limit, unless it has none or `max_steps` is given."""
        return self.max_steps or (env.spec and env.spec.max_episode_steps) or ENDLESS_LIMIT


@dataclass(frozen=True)
class Evaluation:
    returns: list[float]
    lengths: list[int]
    greedy: bool
    seed: int
    max_steps: int
    cut: int  # episodes that had not ended after `max_steps`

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
        actions = "greedy" if self.greedy else "sampled"
        count = len(self.returns)
        text = f"mean return {self.mean:.1f} over {count:,} {actions} episode{'s' * (count > 1)}"
        text += _in_words(self.interval)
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

    def to_dict(self) -> dict[str, Any]:
        seeds = {seed: test.to_dict() for seed, test in self.seeds.items()}
        return {"mean": self.mean, "interval": self.interval, "seeds": seeds}

    def __str__(self) -> str:
        lines = [f"seed {seed}: {test}" for seed, test in self.seeds.items()]
        overall = f"mean of {len(self.seeds)} seeds {self.mean:.1f}{_in_words(self.interval)}"
        return "\n".join([*lines, overall])


def _interval(scores: list[float]) -> tuple[float, float] | None:
    from pglab.statistics import confidence_interval  # SciPy is slow to import

    return confidence_interval(scores)


def _in_words(interval: tuple[float, float] | None) -> str:
    return f" (95% interval {interval[0]:.1f} to {interval[1]:.1f})" if interval else ""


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
    """Score an agent, a run's latest agent, or each of a study's. It is left as it was.

    `env` defaults to the run's. An episode of an environment with no time limit is cut after
    `max_steps`, 10,000 by default.
    """
    trial = Trial.check(
        {"episodes": episodes, "greedy": greedy, "seed": seed, "max_steps": max_steps}
    )
    if hasattr(source, "decide") or as_run(source).config.seeds is None:
        return play_trial(*agent_and_env(source, env, env_kwargs or {}), trial)
    study = as_run(source)
    if sum(run.finished for run in study.runs) < (study.config.seeds or 1):
        raise InputError(f"{study.folder} is unfinished; resume it, or evaluate one of its seeds")
    agent, make_env = agent_and_env(study.runs[0], env, env_kwargs or {})
    tests: dict[int, Evaluation] = {}
    for run in study.runs:
        run.restore(agent)  # into the same agent, whose policy is compiled already
        # Each seed meets start states of its own, so the interval takes in their luck too.
        own = trial.model_copy(update={"seed": trial.seed + len(tests)})
        tests[run.config.seed] = play_trial(agent, make_env, own)
    return StudyEvaluation(tests)


def play_trial(
    agent: "Agent", make_env: Callable[[], Env], trial: Trial, together: int = _TOGETHER
) -> Evaluation:
    from pglab.envs.pool import Pool

    rng = None if trial.greedy else stream(trial.seed, Use.TEST_NOISE)
    choose = partial(agent.choose, rng=rng)
    returns, lengths, cut = [0.0] * trial.episodes, [0] * trial.episodes, 0
    # Exactly `episodes` are begun and each is played out, so short ones are not favoured.
    waiting = iter(range(trial.episodes))
    playing: dict[int, int] = {}
    with closing(Pool(make_env, min(trial.episodes, together), agent)) as pool:
        limit = trial.step_limit(pool.envs[0])
        free = list(range(len(pool.envs)))
        while True:
            for member, episode in zip(free, waiting, strict=False):
                playing[member] = episode
                pool.reset(member, derive(trial.seed, Use.TEST_RESET, episode))
            if not playing:
                return Evaluation(returns, lengths, trial.greedy, trial.seed, limit, cut)
            _, ended = pool.step(sorted(playing), choose(pool.x))
            free = [i for i in playing if i in ended or pool.lengths[i] >= limit]
            cut += len(free) - len(ended)
            for member in free:
                episode = playing.pop(member)
                returns[episode] = pool.returns[member]
                lengths[episode] = pool.lengths[member]


def agent_and_env(
    source: "Run | StrPath | Agent", env: str | EnvMaker | None, env_kwargs: dict[str, Any]
) -> tuple["Agent", "partial[Env]"]:
    """The agent that `source` stands for, and a maker of environments that fit it."""
    run = None if hasattr(source, "decide") else as_run(source)
    if run is not None:
        env = trusted_env(run.config.env, env, run.folder)
        if (env if isinstance(env, str) else None) == run.config.env:
            env_kwargs = {**run.config.env_kwargs, **env_kwargs}
    elif env is None:
        raise InputError("name an environment for the agent to play in")
    make_env = partial(make, env, env_kwargs)
    with closing(make_env()) as example:
        agent: Any = source if run is None else run.load_agent()
        _require_fit(agent, example)
    return agent, make_env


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
