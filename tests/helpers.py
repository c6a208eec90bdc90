import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import agents
import pglab
from agents.experience.rollout import Rollout

ROOT = Path(__file__).parent.parent

# Each agent with a batch of four steps or one episode, so that a few steps make several updates.
SMALL = {
    "reinforce": ("ReinforceAgent", {"critic_epochs": 2}),
    "ac": ("ActorCriticAgent", {"n_steps": 4, "critic_epochs": 2}),
    "a2c": ("AdvantageActorCriticAgent", {"n_steps": 4}),
    "a3c": ("A3CAgent", {"n_steps": 4}),
    "ppo": ("PPOAgent", {"n_steps": 4, "epochs": 2, "minibatch_size": 2}),
    "ppo-clip": ("PPOAgent", {"n_steps": 4, "epochs": 2, "clip": 0.2}),
    "npg": ("NaturalPolicyGradientAgent", {"n_steps": 4, "epochs": 2}),
    "trpo": ("TRPOAgent", {"n_steps": 4, "epochs": 2}),
}
NAMES = list(SMALL)  # the policy gradients, which take every space

_REPLAY = {"batch_size": 16, "learning_starts": 4, "buffer_size": 500, "tau": 0.2}
REPLAYING = {
    "dqn": ("DQNAgent", {**_REPLAY, "exploration_steps": 100, "final_epsilon": 0.3}),
    "ddpg": ("DDPGAgent", _REPLAY),
    "sac": ("SACAgent", _REPLAY),
}
_TINY_GPS = {"n_steps": 4, "horizon": 4, "ilqr_iterations": 1, "epochs": 2}
SMALL |= REPLAYING | {
    "td": ("TDAgent", {"n_steps": 4}),
    "sarsa": ("SarsaAgent", {"n_steps": 4}),
    "q-learning": ("QLearningAgent", {"n_steps": 4}),
    "dyna-q": ("DynaQAgent", {"n_steps": 4, "outcomes": 2}),
    "fvi": ("FittedValueAgent", {"n_steps": 4}),
    "beam": ("BeamSearchAgent", {"width": 20}),
    "gps": ("GuidedPolicyAgent", _TINY_GPS),
}


def slow(*values, **options):
    """One case of a test, left out of the quick run."""
    return pytest.param(*values, marks=pytest.mark.slow, **options)


def class_of(name):
    return getattr(agents, SMALL[name][0], None) or getattr(pglab, SMALL[name][0])


def task_for(name, **kwargs):
    """A Gymnasium task that the agent can take."""
    kinds = class_of(name).settings_class
    if kinds.observation_kinds:
        return gym.make("CliffWalking-v1", **kwargs)
    return gym.make(
        "Pendulum-v1" if "bounded Box" in (kinds.action_kinds or ()) else "Acrobot-v1", **kwargs
    )


def small_settings(name, hidden=(8,), rate=0.01, **settings):
    network = {"hidden_sizes": list(hidden), "learning_rate": rate}
    unused = class_of(name).settings_class.unused
    networks = {key: network for key in ("actor_kwargs", "critic_kwargs") if key not in unused}
    if name in ("npg", "trpo"):  # max_kl sizes their actors' steps
        networks["actor_kwargs"] = {"hidden_sizes": list(hidden)}
    return {**networks, **SMALL[name][1], **settings}


def small(name, env, seed=0, **settings):
    return class_of(name)(env, seed=seed, **small_settings(name, **settings))


def weights(agent):
    """Every network's weights, as one vector."""
    return np.concatenate([w.ravel() for net in agent.networks.values() for w in net.get_weights()])


def actor_weights(agent):
    return np.concatenate([w.numpy().ravel() for w in agent.actor_net.trainable_variables])


def value(agent, *observation):
    return float(agent.critic_net(np.array([observation], np.float32))[0, 0])


def rollout(rewards, terminated=0, truncated=0, observations=0, actions=0, valid=1):
    """A rollout from arrays shaped [time] or [time, envs], with one-number observations."""
    import tensorflow as tf

    shape = np.shape(rewards)

    def field(values):
        return tf.constant(np.broadcast_to(values, shape).reshape(shape[0], -1), tf.float32)

    x = field(observations)[..., None]
    flags = map(field, (rewards, terminated, truncated, valid))
    return Rollout(x, field(actions)[..., None], x, *flags)


def user_environment():
    """The variables of a user's shell, in which nothing has configured TensorFlow."""
    ours = ("TF_", "XLA_", "CUDA_", "KERAS_", "PYGAME_")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
    return {**kept, "PYTHONPATH": str(ROOT)}


def python(*arguments, cwd=None, check=True, timeout=300, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command,
        cwd=cwd,
        env=user_environment(),
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def assert_one_line_error(done, *phrases):
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    last = done.stderr.strip().splitlines()[-1]
    assert last.startswith("error: ")
    for phrase in phrases:
        assert phrase in last


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}
