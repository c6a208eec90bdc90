"""The chapter's A2C in each of its forms, timed in turns so that all meet the same machine."""

import json
import sys
import time
from statistics import median
from typing import Any

import pglab
from benchmarks.tools import SECONDS, sustained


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
        began, steps = time.perf_counter(), 0
        while time.perf_counter() < began + SECONDS:
            play_qlearning(short, listing, train=True)
            steps += 5
        return steps / (time.perf_counter() - began)

    def play_rate() -> float:
        began, before = time.perf_counter(), agent.updates
        while time.perf_counter() < began + SECONDS:
            play_qlearning(env, agent, train=True)
        return (agent.updates - before) / (time.perf_counter() - began)

    def compiled_run(length: int) -> dict[str, float]:
        # From the run's own log, after its first episode: logging is in, and compiling is out.
        run = pglab.train("a2c", "Acrobot-v1", preset="notes", steps=length, progress=False)
        steps, seconds = run.episodes["step"], run.episodes["seconds"]
        first = (seconds == seconds[0]).sum() - 1
        timed = float(seconds[-1] - seconds[first])
        return {"rate": float(steps[-1] - steps[first]) / timed, "timed": timed}

    play_qlearning(short, listing, train=True)  # both trace at first
    play_qlearning(env, agent, train=True)
    turns, length = [], 400_000
    for _ in range(job["turns"]):
        compiled, length = sustained(compiled_run, compiled_run(length), length)
        turns.append((listing_rate(), play_rate(), compiled["rate"]))
    return {
        name: [median(turn[i] for turn in turns), median(turn[i] / turn[0] for turn in turns)]
        for i, name in enumerate(["listing", "play", "compiled"])
    }


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
