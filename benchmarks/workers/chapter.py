"""The chapter's A2C in each of its forms, timed in turns so that all meet the same machine."""

import json
import sys
import time
from statistics import median
from typing import Any

import pglab


def main(job: dict[str, Any]) -> dict[str, list[float]]:
    if job["configure"]:
        pglab.configure()
    import gymnasium as gym

    import agents
    from benchmarks.workers.listing import ListingAgent
    from play import play_qlearning

    env, short = gym.make("Acrobot-v1"), gym.make("Acrobot-v1", max_episode_steps=5)
    listing, agent = ListingAgent(), agents.AdvantageActorCriticAgent(env, seed=0)

    def listing_rate() -> float:
        began = time.perf_counter()
        play_qlearning(short, listing, train=True)
        return 5 / (time.perf_counter() - began)

    def play_rate() -> float:
        began, before = time.perf_counter(), agent.updates
        while agent.updates < before + 2000:
            play_qlearning(env, agent, train=True)
        return (agent.updates - before) / (time.perf_counter() - began)

    def compiled_rate() -> float:
        # From the run's own log, after its first episode: logging is in, and compiling is out.
        run = pglab.train("a2c", "Acrobot-v1", preset="notes", steps=400_000, progress=False)
        steps, seconds = run.episodes["step"], run.episodes["seconds"]
        first = (seconds == seconds[0]).sum() - 1
        return float((steps[-1] - steps[first]) / (seconds[-1] - seconds[first]))

    listing_rate(), play_rate()  # both trace at first
    turns = [(listing_rate(), play_rate(), compiled_rate()) for _ in range(job["turns"])]
    return {
        name: [median(turn[i] for turn in turns), median(turn[i] / turn[0] for turn in turns)]
        for i, name in enumerate(["listing", "play", "compiled"])
    }


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
