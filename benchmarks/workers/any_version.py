"""Trains each job that it reads until it is interrupted, with whichever pglab is on its path.

It keeps to the documented API, and imports nothing from the benchmarks, so any revision will do.
"""

import json
import signal
import sys
from typing import Any

import pglab


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    pglab.configure()
    import keras

    @keras.saving.register_keras_serializable()
    def two_dense_layers(inputs: Any) -> Any:
        return keras.layers.Dense(64, "tanh")(keras.layers.Dense(64, "tanh")(inputs))

    # So that no row pays for the imports, at a size that no row uses.
    tiny = {"hidden_sizes": [3]}
    pglab.train("a2c", "CartPole-v1", steps=1000, actor_kwargs=tiny, progress=False)
    print("ready", flush=True)
    for line in sys.stdin:
        job = json.loads(line)
        if job.pop("own_body", False):
            for network in "actor_kwargs", "critic_kwargs":
                job[network] |= {"body": two_dense_layers, "hidden_sizes": []}
                del job[network]["activation"]
        try:
            pglab.train(job.pop("agent"), job.pop("env"), progress=False, **job)
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        except Exception as error:
            print(" ".join(f"{type(error).__name__}: {error}".split()), flush=True)


if __name__ == "__main__":
    main()
