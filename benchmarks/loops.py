"""Every agent on every loop, at a size that nothing was tuned for."""

from benchmarks.tools import publish, work
from pglab.catalogue import AGENTS
from pglab.text import text_table

STEPS = {"play": 12_000, "vector": 40_000, "compiled": 400_000}


def loops() -> None:
    """Time each agent's tuned CartPole settings, with other networks and 12 environments."""
    network = {"hidden_sizes": [48, 24]}
    rows = []
    for agent in AGENTS:
        batch = {"a3c": {}, "reinforce": {"episodes_per_update": 12}}.get(agent, {"envs": 12})
        job = {"agent": agent, "env": "CartPole-v1", "seed": 0, "test": 0}
        job["settings"] = {"actor_kwargs": network, "critic_kwargs": network, **batch}
        rates = [
            f"{work('ours', job | {'loop': loop, 'steps': steps})['rate']:,.0f}"
            if agent != "a3c" or loop == "play"
            else ""
            for loop, steps in STEPS.items()
        ]
        rows.append([agent, *rates])
    publish("loops", text_table(["agent", *(f"{loop}, steps/s" for loop in STEPS)], rows))
