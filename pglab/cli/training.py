"""The verbs that train: `train`, `resume` and `sweep`."""

from typing import Annotated, Any, Literal

from tyro.conf import Positional, arg

from pglab.cli.flags import key_values, settings_from, space_from
from pglab.cli.shared import (
    Address,
    Count,
    Env,
    Folder,
    Functions,
    Jobs,
    Loop,
    Number,
    Out,
    OwnAgent,
    OwnBodies,
    Pairs,
    Preset,
    Score,
    Steps,
    functions_from,
    import_own,
    show,
)
from pglab.runtime import configure


def train(
    agent: Annotated[Positional[str | None], arg(metavar="AGENT", help_behavior_hint="")] = None,
    env: Positional[Env] = None,
    preset: Preset = None,
    steps: Steps = None,
    episodes: Count = None,
    seed: Count = None,
    seeds: Count = None,
    jobs: Jobs = 1,
    scheduler: Address = None,
    loop: Loop = None,
    decay: Annotated[Literal["true", "false"] | None, arg(help_behavior_hint="")] = None,
    env_kwargs: Pairs = (),
    config: Out = None,
    out: Out = None,
    checkpoint_every: Annotated[float | None, arg(metavar="SECONDS", help_behavior_hint="")] = None,
    init: Out = None,
    eval_every: Steps = None,
    eval_episodes: Count = None,
    eval_greedy: bool = False,
    eval_env: Env = None,
    eval_env_kwargs: Pairs = (),
    stop_at: Score = None,
    callbacks: Functions = (),
    callback_every: Steps = None,
    tensorboard: bool = False,
    gpu: bool = False,
    hyperparameters: Any = None,
) -> None:
    """Train an agent, and save the run in a folder.

    `pglab train AGENT --help` shows that agent's settings, and what its preset gives them.

    Args:
        agent: One of those that `pglab list` shows, or your own class as module:Class.
        env: A registered Gymnasium ID, or your own as module:Env-v0 or module:function.
        preset: The named settings to start from, which `pglab list` shows; tuned by default.
        steps: The run's length in environment steps; the preset's by default.
        episodes: The run's length in episodes, instead.
        seed: The seed, or a study's first; 0 by default.
        seeds: Train this many runs, which differ only in their seeds. Together they are a study.
        jobs: How many processes share a study's seeds, or one run's environments or A3C workers.
        scheduler: A Dask scheduler, as tls://HOST:PORT, to send the seeds or the workers to.
        loop: How the environment is stepped: play, one at a time; vector, many together; or
            compiled, as a TensorFlow port. By default, the fastest that can run it.
        decay: Lower the learning rates to zero over the run's steps, as the tuned presets do.
        env_kwargs: Arguments for the environment, such as g=9.81 max_episode_steps=100.
        config: Repeat the run that this config.json describes. Other flags change it.
        out: The run's folder; a new one under runs/ by default.
        checkpoint_every: The seconds between checkpoints; 10 by default.
        init: Begin from the networks and scales of this run or saved agent, which stays as it is.
        eval_every: Evaluate after this many steps, and keep the best agent. Any of the next five
            flags turns this on, 20 times in the run.
        eval_episodes: The episodes in each evaluation; 20 by default.
        eval_greedy: Evaluate the most likely actions, not sampled ones.
        eval_env: Another environment to evaluate in.
        eval_env_kwargs: Other arguments for the environment that is evaluated in.
        stop_at: End the run when an evaluation's mean return reaches this.
        callbacks: Functions to call with the run's state. One that returns True ends the run.
        callback_every: The steps between those calls; every update by default.
        tensorboard: Log for TensorBoard too.
        gpu: Use a GPU. Small networks are faster without.
    """
    configure(gpu)
    from pglab.runs.claiming import new_folder
    from pglab.training.train import train

    out = out or new_folder("-".join(filter(None, [agent, env])) or "repeat")
    run = train(
        agent,
        env,
        preset=preset,
        steps=steps,
        episodes=episodes,
        seed=seed,
        seeds=seeds,
        jobs=jobs,
        scheduler=scheduler,
        loop=loop,
        decay=decay and decay == "true",
        env_kwargs=key_values(env_kwargs) or None,
        config=config,
        checkpoint_every=checkpoint_every,
        init=init,
        eval_every=eval_every,
        eval_episodes=eval_episodes,
        eval_greedy=eval_greedy or None,
        eval_env=eval_env,
        eval_env_kwargs=key_values(eval_env_kwargs) or None,
        stop_at=stop_at,
        callbacks=functions_from(callbacks),
        callback_every=callback_every,
        out=out,
        tensorboard=tensorboard,
        **settings_from(hyperparameters),
    )
    print(f"saved {run.folder}")


def resume(
    folder: Folder,
    steps: Steps = None,
    episodes: Count = None,
    env: Env = None,
    agent: OwnAgent = None,
    body: OwnBodies = (),
    stop_at: Score = None,
    eval_env: Env = None,
    callbacks: Functions = (),
    jobs: Jobs = 1,
    scheduler: Address = None,
    tensorboard: bool = False,
    gpu: bool = False,
) -> None:
    """Go on with a run, a study or a sweep from where it was saved.

    Args:
        folder: The run, the study or the sweep.
        steps: Extend it to this many steps in all.
        episodes: Extend it to this many episodes in all.
        env: For a run on your own module:Env-v0, give that name again. A run's folder cannot
            import a module by itself.
        stop_at: A new score to stop at, or inf for none.
        eval_env: The run's own, again, if a module must be imported for it.
        callbacks: The run's own, again; or none.
        jobs: How many processes share a study's seeds, or one run's environments or A3C workers.
        scheduler: A Dask scheduler, as tls://HOST:PORT, to send the seeds or the workers to.
        tensorboard: Log for TensorBoard too.
        gpu: Use a GPU.
    """
    configure(gpu)
    import_own(agent, body)
    from pglab.resuming import resume
    from pglab.runs.folder import Run

    result = resume(
        folder,
        env,
        steps=steps,
        episodes=episodes,
        stop_at=stop_at,
        eval_env=eval_env,
        callbacks=functions_from(callbacks),
        tensorboard=tensorboard,
        jobs=jobs,
        scheduler=scheduler,
    )
    print(f"saved {folder}" if isinstance(result, Run) else result)


def sweep(
    agent: Annotated[Positional[str], arg(metavar="AGENT")],
    env: Annotated[Positional[str], arg(metavar="ENV")],
    space: Annotated[tuple[str, ...], arg(metavar="NAME=VALUES ...", help_behavior_hint="")] = (),
    trials: Number = 20,
    seed: Number = 1000,
    seeds: Number = 3,
    final_seeds: Number = 5,
    test_episodes: Number = 30,
    greedy: bool = False,
    preset: Preset = None,
    steps: Steps = None,
    episodes: Count = None,
    jobs: Jobs = 1,
    scheduler: Address = None,
    loop: Loop = None,
    env_kwargs: Pairs = (),
    out: Out = None,
    json: bool = False,
    hyperparameters: Any = None,
) -> None:
    """Search an agent's settings with Optuna, and score the winner on fresh seeds.

    `pglab sweep AGENT --help` shows the settings that a flag can fix.

    Args:
        agent: One of those that `pglab list` shows, or your own class as module:Class.
        env: A registered Gymnasium ID, or your own as module:Env-v0.
        space: What to search, such as gamma=0.9:0.999 actor.learning_rate=1e-4:1e-2:log
            n_steps=16,64. By default, the settings that usually matter, except any that you
            fix with a flag.
        trials: How many settings to try, in all.
        seed: The first of the seeds that each trial trains.
        seeds: How many seeds each trial trains. A trial that starts poorly is stopped early.
        final_seeds: How many new seeds the winner is trained on, for a fair final score.
        test_episodes: How many episodes each trained agent is tested on.
        greedy: Test the most likely actions, not sampled ones.
        preset: The named settings to start from, which `pglab list` shows; tuned by default.
        steps: Each run's length in environment steps; the preset's by default.
        episodes: Each run's length in episodes, instead.
        jobs: How many trials run at once, each in a process of its own.
        scheduler: A Dask scheduler, as tls://HOST:PORT, whose workers do that work instead.
        loop: How the environment is stepped: play, one at a time; vector, many together; or
            compiled, as a TensorFlow port. By default, the fastest that can run it.
        env_kwargs: Arguments for the environment, such as g=9.81 max_episode_steps=100.
        out: The sweep's folder; a new one under runs/ by default. If it holds the same
            sweep already, that one goes on.
        json: Print JSON.
    """
    configure()
    from pglab.sweeps.sweep import sweep

    result = sweep(
        agent,
        env,
        space=space_from(space) or None,
        trials=trials,
        seed=seed,
        seeds=seeds,
        final_seeds=final_seeds,
        test_episodes=test_episodes,
        greedy=greedy,
        preset=preset,
        steps=steps,
        episodes=episodes,
        jobs=jobs,
        scheduler=scheduler,
        loop=loop,
        env_kwargs=key_values(env_kwargs) or None,
        out=out,
        **settings_from(hyperparameters),
    )
    show(result, json)
