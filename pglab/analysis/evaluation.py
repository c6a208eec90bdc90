"""`evaluate`: scoring an agent on Gymnasium's own environment."""

from contextlib import closing
from typing import TYPE_CHECKING, Any

from agents.errors import InputError
from agents.experience.space_json import require_fit
from agents.storage.archive import StrPath
from agents.subclassing.names import DEFINED
from agents.subclassing.overrides import overridden
from pglab.analysis.playing import Trial, open_at_once, play_trial
from pglab.analysis.scores import Evaluation, StudyEvaluation
from pglab.envs import atari
from pglab.envs.making import EnvMaker, Maker, bare_id
from pglab.envs.vectors import refuse_jobs
from pglab.runs.folder import Run, as_run, run_of
from pglab.runs.matching import task_difference, trusted_env

if TYPE_CHECKING:
    from agents.base import Agent


def evaluate(
    source: "Run | StrPath | Agent",
    env: str | EnvMaker | None = None,
    *,
    episodes: int = 100,
    greedy: bool = False,
    seed: int = 0,
    max_steps: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    best: bool = False,
    jobs: int = 1,
) -> Evaluation | StudyEvaluation:
    """Score a run's latest agent, each of a study's, or any object with `decide`.

    `env` defaults to the run's. Another may be named, and then the result's `other_task` says how
    it differs. An episode with no time limit is cut after `max_steps`, 10,000 by default. The
    agent's weights and random numbers are left as they were.

    `best` takes the agent that scored highest while the run trained. The environments step in
    `jobs` processes, which changes no score.
    """
    trial = Trial.check(
        {"episodes": episodes, "greedy": greedy, "seed": seed, "max_steps": max_steps, "jobs": jobs}
    )
    if hasattr(source, "decide") or as_run(source).config.seeds is None:
        return play_trial(*agent_and_env(source, env, env_kwargs or {}, trial, best))
    study = as_run(source)
    if sum(run.finished for run in study.runs) < (study.config.seeds or 1):
        raise InputError(f"{study.folder} is unfinished; resume it, or evaluate one of its seeds")
    return evaluate_seeds(study.runs, env, env_kwargs or {}, trial, best)


def evaluate_seeds(
    runs: list[Run],
    env: str | EnvMaker | None,
    env_kwargs: dict[str, Any],
    trial: Trial,
    best: bool = False,
) -> StudyEvaluation:
    """Score runs that differ only in their seeds."""
    agent, make_env, trial = agent_and_env(runs[0], env, env_kwargs, trial, best)
    tests: dict[int, Evaluation] = {}
    for run in runs:
        run.restore(agent, best)  # into the same agent, whose policy is compiled already
        # Each seed meets start states of its own, so the interval takes in their luck too.
        own = trial.model_copy(update={"seed": trial.seed + len(tests)})
        tests[run.config.seed] = play_trial(agent, make_env, own)
    return StudyEvaluation(tests)


def agent_and_env(
    source: "Run | StrPath | Agent",
    env: str | EnvMaker | None,
    env_kwargs: dict[str, Any],
    trial: Trial,
    best: bool = False,
) -> tuple["Agent", Maker, Trial]:
    """The agent that `source` stands for, a maker of environments for it, and `trial` to suit."""
    run = run_of(source, best)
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
        agent: Any = source if run is None else run.load_agent(best)
        if type(agent) in DEFINED:
            require_fit(agent, example)
        if trial.jobs > 1 and overridden(agent, "decide", "action_for"):
            raise InputError(f"jobs would have no effect: {type(agent).__name__} plays by decide")
        refuse_jobs(example, trial.jobs)
        other_task = None if run is None else task_difference(run, env, env_kwargs, example)
    if other_task and not named_by_user:
        raise InputError(
            f"{env} has changed since training: it has {other_task}; "
            f"to use it all the same, name it yourself (--env {env})"
        )
    together = open_at_once(env, run.config if run else None)
    if together == 1 < trial.jobs:
        raise InputError(
            "jobs would have no effect: no more environments are opened than the one trained on"
        )
    return (
        agent,
        make_env,
        trial.model_copy(update={"together": together, "other_task": other_task}),
    )
