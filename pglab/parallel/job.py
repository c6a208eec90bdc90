"""A run's description, packed so that another process can train exactly what this one would."""

import sys
from typing import NamedTuple

import cloudpickle
import gymnasium as gym

from agents.errors import InputError
from agents.settings.common import CNN
from agents.subclassing.names import BODIES, find_body
from pglab import catalogue, runtime
from pglab.envs import PORTS
from pglab.envs.making import EnvMaker, registrations
from pglab.runs.config import Config
from pglab.runs.extras import Extras


class Job(NamedTuple):
    config: Config
    variables: dict[str, str | None]  # those that can change TensorFlow's arithmetic
    # Pickled apart, since opening it may import TensorFlow, which must meet `variables` first.
    definitions: bytes
    packed_extras: bytes

    @classmethod
    def pack(cls, config: Config, env: str | EnvMaker, extras: Extras | None = None) -> "Job":
        """With whatever this process has registered for it: an environment, a port or an agent."""
        entry, own_class = catalogue.entry(config.agent), catalogue.own_class(config.agent)
        extras = extras or Extras()
        trained_on = config.task.id if config.task else config.env
        tested_on = config.eval_task.id if config.eval_task else None
        registered = (
            registrations(env, trained_on) | registrations(extras.eval_env or env, tested_on),
            PORTS.get(config.env or ""),
            entry,
            own_class,
            _bodies(config),
            _keras_functions(config),
        )
        try:
            packed = [cloudpickle.dumps(part) for part in ((env, *registered), extras)]
        except Exception as error:
            raise InputError(
                f"cannot send the environment, the agent or a callback to another process: {error}"
            ) from None
        return cls(config, runtime.numerics(), *packed)

    def unpack(self) -> str | EnvMaker:
        """Make this process like the one that packed the job. Returns the environment."""
        if "tensorflow" not in sys.modules:
            runtime.configure_like(self.variables)
        env: str | EnvMaker
        try:
            env, specs, port, entry, _, bodies, functions = cloudpickle.loads(self.definitions)
        except ImportError as error:
            raise InputError(
                f"a worker cannot load the environment or the agent: {error}"
            ) from None
        catalogue.AGENTS[self.config.agent] = entry
        BODIES.update(bodies)
        gym.registry.update(specs)
        PORTS.update({self.config.env: port} if self.config.env and port else {})
        if functions:
            import keras

            keras.saving.get_custom_objects().update(functions)
        return env

    def extras(self) -> Extras:
        """Call it after `unpack`."""
        extras: Extras = cloudpickle.loads(self.packed_extras)
        return extras


def _bodies(config: Config) -> dict[str, object]:
    settings = config.agent_settings()
    names = {settings.shared_body, settings.actor_kwargs.body, settings.critic_kwargs.body}
    return {name: find_body(name) for name in names if name not in (None, CNN)}


def _keras_functions(config: Config) -> dict[str, object]:
    """The activations and losses that the settings name, and that a user has registered."""
    if "keras" not in sys.modules:
        return {}
    known = sys.modules["keras"].saving.get_custom_objects()
    groups = [value for value in config.settings.values() if isinstance(value, dict)]
    names = {name for group in groups for name in group.values() if isinstance(name, str)}
    return {name: known[name] for name in names & known.keys()}
