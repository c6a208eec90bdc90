"""The chapter's experiment: train A2C on Acrobot-v1, test it, and compare with its -93.9.

One run says little, because the score depends on the seed. So the experiment is repeated for
further seeds, and the verdict comes from their spread.
"""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

import agents
import pglab
from pglab.runtime import short_errors

if TYPE_CHECKING:
    from pglab.runs.config import Config

ENV = "Acrobot-v1"
FURTHER_SEEDS = {"notes": 30, "tuned": 4}


def chapter_run(config: "Config", out: Path) -> tuple["pglab.Run", "agents.Agent"]:
    """Train as the chapter does, a step at a time on Gymnasium's own Acrobot."""
    import gymnasium as gym

    from pglab.loops.play import Recorded
    from pglab.runs.claiming import creating
    from pglab.runs.recorder import Recorder
    from play import play_qlearning

    env = gym.make(ENV)
    agent = agents.AdvantageActorCriticAgent(
        env,
        actor_kwargs={"hidden_sizes": [100], "learning_rate": 0.0001},
        critic_kwargs={"hidden_sizes": [100], "learning_rate": 0.0002},
        gamma=0.99,
        bootstrap_time_limit=False,  # the listing takes the 500-step limit for a real ending
        seed=config.seed,
    )
    # These only watch: they fill the run folder and draw the progress bar.
    with (
        creating(out, config) as run,
        Recorder(run, agent) as recorder,
        closing(Recorded(env, recorder, agent)) as env,
    ):
        for episode in range(100):
            play_qlearning(env, agent, train=True, seed=config.seed if episode == 0 else None)
    return run, agent


def main(
    agent: Annotated[str, tyro.conf.arg(metavar="NAME")] = "a2c",
    preset: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None,
    seed: Annotated[int, tyro.conf.arg(metavar="S")] = 0,
    seeds: Annotated[int | None, tyro.conf.arg(metavar="N")] = None,
    out: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None,
    greedy: bool = False,
    gpu: bool = False,
) -> None:
    """Train an agent on Acrobot-v1, and compare it with the chapter's -93.9.

    Args:
        agent: One of reinforce, ac, a2c, a3c, ppo, ppo-clip, npg, trpo, dqn, sac, fvi and beam.
        preset: The settings. By default, notes (as printed) for a2c, and tuned for the others.
        seed: The main run's seed.
        seeds: How many further seeds to train; 0 skips them. By default, 30 with the notes preset
            and 4 with tuned.
        out: The run's folder. By default, a new one under runs/.
        greedy: Test the most likely actions. The chapter tests sampled ones.
        gpu: Use a GPU. These networks are too small to gain from one.
    """
    pglab.configure(gpu)  # before TensorFlow loads, which is why the imports wait until here
    from pglab.reproduction import Experiment, further_seeds, run_test
    from pglab.runs.claiming import new_folder, require_free
    from pglab.training.planning import describe

    preset = preset or ("notes" if agent == "a2c" else "tuned")
    seeds = FURTHER_SEEDS.get(preset, 0) if seeds is None else seeds
    if seeds < 0:
        raise agents.InputError(f"--seeds should be 0 or more, not {seeds}")
    config = pglab.plan(agent, ENV, preset=preset, seed=seed)
    study = config.changed(seed=seed + 1, seeds=seeds) if seeds else None
    out = out or new_folder(f"acrobot-{agent}")
    require_free(out)

    # 1. Train.
    if preset == "notes":
        config = config.changed(loop="play")
        print(describe(config), file=sys.stderr)
        run, trained = chapter_run(config, out)
    else:
        run = pglab.train(agent, ENV, preset=preset, seed=seed, out=out)
        trained = run.load_agent()

    # 2. Test, on 100 episodes that the agent does not learn from.
    test = run_test(trained, seed, greedy)

    # 3. Do both again for further seeds, and compare.
    others = further_seeds(study, out / "seeds", greedy) if study else []
    experiment = Experiment(run, test, others)
    print(f"\n{experiment.report()}\n")
    print(f"The run is in {out}, and its figure is {experiment.save()}")
    if len(others) < seeds:
        sys.exit(f"error: {seeds - len(others)} of the {seeds} further seeds failed")


if __name__ == "__main__":
    with short_errors():
        tyro.cli(main, config=[tyro.conf.FlagCreatePairsOff])
