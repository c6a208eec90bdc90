"""Every variable of an agent, under the name that it has in a file."""

from typing import Any

import keras


def variables_of(agent: Any) -> dict[str, Any]:
    named = dict(agent.variables)
    for name, network in agent.networks.items():
        groups = {"weights": network.weights}
        if isinstance(network, keras.Model):  # the random state of layers such as Dropout
            weights = set(map(id, network.weights))
            groups["seeds"] = [v for v in network.variables if id(v) not in weights]
        if name in agent.optimizations:
            groups["optimizer"] = network.optimizer.variables
            named[f"{name}/rates"] = agent.optimizations[name].rates
        for kind, group in groups.items():
            named |= {f"{name}/{kind}/{i}": variable for i, variable in enumerate(group)}
    return named
