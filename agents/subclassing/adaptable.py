"""The part of every agent that makes what the user gives or assigns take effect, or refuses it."""

import random
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import gymnasium as gym
import keras
import numpy as np
import tensorflow as tf

from agents.errors import InputError
from agents.experience.images import has_images
from agents.experience.masks import offers_masks
from agents.experience.spaces import Spaces, is_discrete
from agents.networks.functions import with_names
from agents.networks.learner import Learner, Update
from agents.networks.network import Target
from agents.settings import Settings
from agents.settings.for_images import with_cnn
from agents.subclassing.construction import AgentType, Order
from agents.subclassing.effects import require_effect
from agents.subclassing.masking import heeding_masks
from agents.subclassing.names import DEFINED
from agents.subclassing.overrides import names_reached, overridden, users_classes
from agents.xla.plain import Programs
from agents.xla.shortcuts import Shortcuts

_COMPILED = ("act", "train_step", "update")  # where the code that is compiled begins
_BOOKKEEPING = {"_now", "updates", "diagnostics", "rng", "buffer", "programs", "episode_state"}
_COMMON_WORDS = ("memory", "memory_size", "masks")
_NETWORKS = {"actor_net", "critic_net"}
_BUILT_IN = "is built into the agent"
_KEPT_ELSEWHERE = {
    "settings": "assign one setting at a time, as in agent.gamma = 0.9",
    "learning_rate": "assign agent.actor_net.optimizer.learning_rate, or the critic's",
    "epsilon": "give final_epsilon and exploration_steps when the agent is made",
}


class Adaptable(Learner, metaclass=AgentType):
    settings_class: ClassVar[type[Settings]]
    _order: Order
    programs: Programs
    updates: int
    _guarded: set[str]  # the attributes whose assignment needs more than storing
    _is_built = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        DEFINED.append(cls)
        if "policy" in vars(cls) and users_classes(cls):
            cls.policy = heeding_masks(vars(cls)["policy"])  # type: ignore[method-assign]

    def __new__(cls, *_: Any, **__: Any) -> Self:
        agent = super().__new__(cls)
        names = {*cls.settings_class.model_fields, *_KEPT_ELSEWHERE, "actor_net", "critic_net"}
        compiled_in = names_reached(cls.__mro__, *_COMPILED)
        vars(agent)["_guarded"] = (names | compiled_in | {"discount"}) - _BOOKKEEPING
        return agent

    # The two halves of `__init__`

    def set_up(
        self,
        env: gym.Env[Any, Any] | Spaces,
        actor_kwargs: Mapping[str, Any] | None = None,
        critic_kwargs: Mapping[str, Any] | None = None,
        gamma: float = 0.99,
        **settings: Any,
    ) -> None:
        """Read the spaces, check the settings, and take the seed."""
        if isinstance(env, gym.vector.VectorEnv) or not hasattr(env, "action_space"):
            raise InputError(f"an agent is built from one Gymnasium environment, not {env!r:.60}")
        networks = {"actor_kwargs": actor_kwargs or {}, "critic_kwargs": critic_kwargs or {}}
        given = {**networks, "gamma": gamma, **settings, **self._order.extra}
        if (seed := given.pop("seed", None)) is None:
            seed = np.random.randint(2**32, dtype=np.int64)  # so `numpy.random.seed` fixes the run
        if not (isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(f"seed should be a whole number from 0, not {seed!r}")
        self.given_settings = with_names(given)
        stored = self._order.stored
        vars(self)["settings"] = self.settings_class.check(stored or self.given_settings)
        if stored is None:
            require_effect(self.given_settings, type(self), self.settings, is_discrete(env))
            if has_images(env.observation_space) and not overridden(type(self), "build_network"):
                vars(self)["settings"] = self.settings_class.check(
                    with_cnn(self.given_settings, self.settings_class)
                )

        random.seed(int(seed))  # for the user's own layers; it is put back after `__init__`
        self.prepare_to_build(Spaces(env.observation_space, env.action_space), int(seed))
        self.updates, self.diagnostic_names, self._now = 0, [], Update()
        self.forget_experience()
        self.make_programs()
        self._is_complete = False

    def finish_building(self) -> None:
        """Build the networks that are still missing, and whatever else the algorithm keeps."""
        self.build_networks()
        self.build()
        self._is_complete = True

    # For an `__init__` that, like the chapter's, calls neither

    def ensure_set_up(self) -> None:
        if "settings" not in vars(self):
            order = self._order
            order.calls_parent = False
            given = {
                n: v for n, v in order.arguments.items() if n == "seed" or self._is_setting(n, v)
            }
            self.set_up(order.env, **{**given, **order.assigned})

    def finish_construction(self) -> None:
        self.ensure_set_up()
        if not self._is_complete:
            self.finish_building()
        self._keep_own_variables()
        self.check_networks()
        self._check_overrides()
        if self.wants_masks and offers_masks(self._order.env):
            self.make_room_for_masks()
        if self.observation_scale is not None:
            self._first_checksum.assign(self.checksum())
        self._is_built, self._watched = True, self._watch()

    def own_arguments(self) -> dict[str, Any]:
        """What `__init__` was given that the settings and the seed do not stand for."""
        known = {n for n, v in self._order.arguments.items() if self._is_setting(n, v)} | {"seed"}
        if not self._order.calls_parent:  # it may read these in a way of its own
            known -= {"actor_kwargs", "critic_kwargs"}
        return with_names({n: v for n, v in self._order.arguments.items() if n not in known})

    def forget_experience(self) -> None:
        raise NotImplementedError

    def _keep_own_variables(self) -> None:
        """Save the models and variables that a subclass holds as plain attributes."""
        known = {id(v) for v in self.variables.values()}
        known |= {id(w) for network in self.networks.values() for w in network.weights}
        for name, held in list(vars(self).items()):
            found = [held] if isinstance(held, tf.Variable | keras.Variable) else []
            if isinstance(held, keras.layers.Layer) and held not in self.networks.values():
                found, held = held.weights, getattr(held, "optimizer", None)
            if isinstance(held, keras.optimizers.Optimizer):
                if found and not held.built:
                    held.build([weight for weight in found if weight.trainable])
                found = [*found, *held.variables] if held.built else found
            self.variables |= {
                f"own/{name}/{i}": v for i, v in enumerate(found) if id(v) not in known
            }

    def _check_overrides(self) -> None:
        name, scheduled = type(self).__name__, [o.has_schedule for o in self.optimizations.values()]
        if overridden(type(self), "build_network") and not self.optimizations:
            raise InputError(f"{name} has no network to train, so its build_network would not run")
        if overridden(self, "gradients") and "gradients" not in self._guarded:
            raise InputError(
                f"{name}.gradients would not be called; override update, with its tape"
            )
        if self.settings.memory:
            for network in names_reached(users_classes(type(self)), "decide", "learn") & _NETWORKS:
                raise InputError(
                    f"memory would have no effect: {name}'s decide or learn calls {network} "
                    "itself, which sees one step at a time"
                )
        asked = self._order.stored is None and self.given_settings.get("decay_steps")
        if asked and scheduled and all(scheduled):
            raise InputError("decay_steps would have no effect: each optimizer has a schedule")

    # Changes after the agent is built

    def make_programs(self) -> None:
        """Drop what has been compiled. It is compiled again when it is next needed."""
        self.programs = Shortcuts(self)

    def notice_changes(self) -> None:
        """Catch up with what has been done to the networks, such as `compile` or `trainable`."""
        if not self.updates:
            self.hold_scale_if_taught()
        weights, networks, marks, _ = self._watched
        if _marks(weights, networks) != marks:
            for optimization in self.optimizations.values():
                optimization.refresh()
            self.check_networks()
            self.make_programs()
            self._watched = self._watch()

    def _watch(self) -> tuple[list[Any], list[Any], list[Any], object]:
        models = [n for n in self.networks.values() if isinstance(n, keras.Model)]
        weights = list({id(w): w for model in models for w in model.weights}.values())
        networks = [self.networks[name] for name in self.optimizations]
        # The marks are ids, so their objects are kept too, or a new one could take an old id.
        kept = [(n.loss, *vars(n.optimizer).values()) for n in networks]
        return weights, networks, _marks(weights, networks), kept

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._guarded or not self._assigned_specially(name, value):
            object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        """A setting can be read as an attribute, since it can be assigned as one."""
        if name in self.settings_class.model_fields and "_order" in vars(self):
            if "settings" in vars(self):
                return getattr(self.settings, name)
            if name in self._order.assigned:
                return self._order.assigned[name]
        return object.__getattribute__(self, name)  # raises the usual error

    def _assigned_specially(self, name: str, value: Any) -> bool:
        """Do what an assignment means. Returns False if the value should also be stored."""
        held, is_method = vars(self).get(name), callable(getattr(type(self), name, None))
        is_setting = self._is_setting(name, value) and not (is_method and callable(value))
        if isinstance(value, tf.Variable) and not self._is_built:
            return False
        if isinstance(held, tf.Variable):
            if is_setting and not tf.is_tensor(value):
                self._checked_change(name, value)
            held.assign(value)
            return True
        if is_setting:
            self._change_setting(name, value)
            return not isinstance(value, Mapping)  # `self.actor_kwargs` stays the user's own dict
        if not self._is_built:
            if name in ("actor_net", "critic_net", "discount"):
                self.ensure_set_up()
            return False
        if name in ("actor_net", "critic_net") or isinstance(held, keras.Model | Target):
            raise InputError(f"{name} {_BUILT_IN}; for another model, override build_network")
        if name in _KEPT_ELSEWHERE and (name == "settings" or not users_classes(type(self))):
            raise InputError(f"{name} cannot be assigned; {_KEPT_ELSEWHERE[name]}")
        is_same = (
            isinstance(value, int | float | str) and type(held) is type(value) and held == value
        )
        is_property = isinstance(getattr(type(self), name, None), property)
        if not (is_same or is_property or tf.inside_function()):
            self.make_programs()  # the old value is part of them
        return False

    def _is_setting(self, name: str, value: Any) -> bool:
        """Subclasses often have a `memory` or `masks` of their own, such as a list of steps."""
        if name not in _COMMON_WORDS or not users_classes(type(self)):
            return name in self.settings_class.model_fields
        if name == "memory_size":
            order, settings = self._order, vars(self).get("settings")
            kind = {**order.arguments, **order.extra, **order.assigned}.get("memory")
            name, value = "memory", settings.memory if settings else kind
        return isinstance(value, bool) if name == "masks" else isinstance(value, str)

    def _change_setting(self, name: str, value: Any) -> None:
        if "settings" not in vars(self):
            self._order.assigned[name] = value
        elif self._is_built or self._order.stored is None:
            changed = self._checked_change(name, value)
            self.given_settings[name] = changed.model_dump().get(name)
            if changed != self.settings:
                vars(self)["settings"] = changed
                self.make_programs()

    def _checked_change(self, name: str, value: Any) -> Settings:
        now, change = self.settings.model_dump(), with_names({name: value})
        if isinstance(value, Mapping):
            change[name] = {**now[name], **change[name]}
        changed = self.settings_class.check({**now, **change})
        if changed != self.settings:
            if name in changed.fixed:
                raise InputError(f"{name} {_BUILT_IN}; give it when the agent is made")
            require_effect(change, type(self), changed, is_discrete(self))
        return changed


def _marks(weights: list[Any], networks: list[Any]) -> list[Any]:
    marks: list[Any] = [weight.trainable for weight in weights]
    for network in networks:
        marks.append(id(network.loss))
        marks += map(id, vars(network.optimizer).values())
    return marks
