"""A preset's scores as it is, and with each change. Those that it does not use are only here."""

import json
import math
import sys
from typing import Any

import pglab
from pglab.catalogue import class_of, merged
from pglab.envs import PORTS

FIRST_SEED = 20


def changes(cls: Any) -> dict[str, tuple[Any, dict[str, Any]]]:
    """Each change's class and settings."""
    import keras
    import tensorflow as tf

    class RealShuffle(cls):
        def shuffled(self, n: int, count: int) -> tf.Tensor:
            order = tf.argsort(self.generator.uniform([self.settings.epochs, n]))
            return tf.reshape(order, [-1, math.ceil(n / count)])

    class UniformWarmUp(cls):
        def act(self, observations: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
            uniform = self.actions.low + noise * (self.actions.high - self.actions.low)
            is_early = self.replay.added < self.settings.learning_starts
            return tf.where(is_early, uniform, super().act(observations, noise))

    @keras.saving.register_keras_serializable()
    def normalised(x: Any) -> Any:
        for _ in range(2):
            x = keras.layers.LayerNormalization()(keras.layers.Dense(64)(x))
            x = keras.layers.Activation("tanh")(x)
        return x

    body = {"body": normalised, "hidden_sizes": []}
    return {
        "none": (cls, {}),
        "independent noise": (cls, {"noise_correlation": 0.0}),
        "fresh advantages": (cls, {"refresh_advantages": True}),
        "stale advantages": (cls, {"refresh_advantages": False}),
        "a real shuffle": (RealShuffle, {}),
        "layer normalisation": (cls, {"actor_kwargs": body, "critic_kwargs": body}),
        "a uniform warm-up": (UniformWarmUp, {}),
    }


def main(job: dict[str, Any]) -> dict[str, Any]:
    pglab.configure()
    env, options = job["env"], {name: job[name] for name in ("steps", "preset")}
    # The vector loop's settings. A port then gives the same kind of samples, sooner.
    settings = pglab.plan(job["agent"], env, loop="vector", **options).settings
    options |= {"seed": FIRST_SEED, "seeds": job["seeds"], "progress": False}
    known, scores = changes(class_of(job["agent"])), {}
    for name in ["none", *job["changes"]]:
        cls, change = known[name]
        study = pglab.train(cls, env, **options, **merged(settings, change))
        test = pglab.evaluate(study, env, episodes=32 if env in PORTS else 8, greedy=True)
        scores[name] = [seed["mean"] for seed in test.to_dict()["seeds"].values()]
    return {"scores": scores}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
