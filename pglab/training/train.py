"""`train`: from a user's arguments to a finished run folder."""

import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agents.errors import InputError
from agents.experience.spaces import Observations, action_codec, require_kinds
from agents.storage.archive import StrPath
from pglab import catalogue
from pglab.catalogue import LoopName
from pglab.envs import PORTS, has_port
from pglab.envs.making import MAX_ENVS, EnvMaker, make
from pglab.parallel.engine import Place
from pglab.runs import config as configs
from pglab.runs import folder as runs
from pglab.runs.board import require_tensorboard
from pglab.runs.config import Config
from pglab.runs.folder import Run
from pglab.training.dispatch import launched


def train(
    agent: str | None = None,
    env: str | EnvMaker | None = None,
    *,
    out: StrPath | None = None,
    progress: bool = True,
    tensorboard: bool = False,
    jobs: int = 1,
    scheduler: Any = None,
    **options: Any,
) -> Run:
    """Train an agent, named as on the command line, and return its run.

    `env` is a Gymnasium ID, `module:Env-v0`, or a function that makes an environment. `options`
    are those of `plan`: `preset`, `steps`, `seed`, `seeds`, `loop` and so on, and the agent's
    settings. Without `out`, the run's folder is temporary, and lasts as long as the result does.

    A study's seeds, or one A3C run's workers, are spread over `jobs` local processes, or over a
    Dask cluster, given as a `scheduler`'s address or as a client.
    """
    place = Place.check({"jobs": jobs, "scheduler": scheduler})
    config = plan(agent, env, **options)
    if tensorboard:
        require_tensorboard()
    temporary = TemporaryDirectory(prefix="pglab-") if out is None else None
    folder = Path(temporary.name if temporary else out)  # type: ignore[arg-type]
    runs.require_free(folder)
    if progress:
        print(describe(config) + ("" if temporary else f", into {folder}"), file=sys.stderr)
    with (
        launched(config, env or str(config.env), place, progress, tensorboard) as complete,
        runs.creating(folder, config) as run,
    ):
        complete(run)
    run.keeps_alive = temporary
    return run


def plan(
    agent: str | None = None,
    env: str | EnvMaker | None = None,
    *,
    preset: str | None = None,
    steps: float | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    loop: LoopName | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    decay: bool | None = None,
    checkpoint_every: float | None = None,
    config: StrPath | None = None,
    **settings: Any,
) -> Config:
    """The full, checked config of a run: the preset, then the `config` file, then the arguments.

    The run lasts `steps` environment steps or `episodes` episodes, rounded up to a whole update.
    `seeds=N` makes it a study of the N seeds from `seed`. `loop` defaults to the fastest valid one.
    `decay` lowers the step sizes to zero over a run that is measured in steps.
    """
    given = {
        "agent": agent,
        "preset": preset,
        "steps": steps,
        "episodes": episodes,
        "seed": seed,
        "seeds": seeds,
        "loop": loop,
        "env_kwargs": env_kwargs,
        "decay": decay,
        "checkpoint_every": checkpoint_every,
        "settings": _with_names(settings),
    }
    given = {key: value for key, value in given.items() if value is not None}
    saved = {} if config is None else configs.read(Path(config))
    if saved and preset not in (None, saved.get("preset", preset)):
        raise InputError(f"{config} has the preset {saved['preset']}; leave out the other")
    if saved and agent not in (None, saved["agent"]):
        raise InputError(f"{config} is for the agent {saved['agent']}, not {agent}")
    if env is None and not saved:
        raise InputError("name an environment, or a config file that names one")
    env = trusted_env(saved.get("env"), env, config)
    given["env"] = env if isinstance(env, str) else None
    if saved.get("env") != given["env"] or env_kwargs:
        saved.pop("loop", None)  # it was chosen for another task

    planned = configs.resolve(saved, given)
    with closing(make(env, planned.env_kwargs)) as example:
        inputs = Observations(example.observation_space).size
        outputs = action_codec(example.action_space).output_size
        require_kinds(planned.agent_settings(), example)
        time_limit = example.spec and example.spec.max_episode_steps
    loop, agent_settings = choose_loop(planned), planned.agent_settings()
    # Only the compiled loop keeps room for episodes as long as the time limit.
    agent_settings.require_room(inputs, outputs, (loop == "compiled" and time_limit) or 1)
    if loop == "vector" and (envs := agent_settings.batch[1]) > MAX_ENVS:
        raise InputError(f"the vector loop steps at most {MAX_ENVS:,} environments, not {envs:,}")
    return planned.changed(loop=loop)


def _with_names(settings: dict[str, Any]) -> dict[str, Any]:
    """Replace functions such as `tf.nn.relu`, whose owner has loaded TensorFlow, by their names."""
    for key in "actor_kwargs", "critic_kwargs":
        if isinstance(kwargs := settings.get(key), Mapping) and any(map(callable, kwargs.values())):
            from agents.networks.functions import with_names

            settings[key] = with_names(kwargs)
    return settings


def trusted_env(saved: str | None, given: str | EnvMaker | None, source: object) -> str | EnvMaker:
    """The environment to use. A module that only a file names is never imported."""
    if given is not None:
        return given
    if saved is None:
        raise InputError(f"{source} names no environment, as a function made it; pass one as env")
    if ":" in saved:
        raise InputError(
            f"{source} asks to import {saved.partition(':')[0]!r}, which would run its code; "
            f"if you trust it, name the environment yourself: {saved}"
        )
    return saved


def choose_loop(config: Config) -> LoopName:
    loops = catalogue.entry(config.agent).loops
    if config.loop not in (None, *loops):
        raise InputError(
            f"{config.agent} does not run on the {config.loop} loop; use the {loops[0]} loop"
        )
    ported = has_port(config.env, config.env_kwargs)
    if config.loop == "compiled" and not ported:
        raise InputError(
            f"the compiled loop runs only {', '.join(PORTS)}, by ID and with no arguments; "
            "use the vector loop"
        )
    return config.loop or next(loop for loop in loops if ported or loop != "compiled")


def describe(config: Config) -> str:
    length = f"{config.length:,} {config.unit}"
    seeds = f"{config.seeds} seeds of " if config.seeds else ""
    env = config.env or "a function's environment"
    return f"{config.agent} ({config.preset}) on {env}: {seeds}{length} on the {config.loop} loop"
