"""A network's optimiser, which the user may choose, replace or adjust at any time."""

import json
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from agents.errors import InputError
from agents.networks.functions import lookup, name_of
from agents.subclassing.names import subclasses

_CLIPS = ("clipnorm", "clipvalue", "global_clipnorm")


class Optimization:
    """Puts the agent's clipping and decay around whatever optimiser a network has now."""

    def __init__(self, name: str, network: keras.Model, max_grad_norm: float | None) -> None:
        self._name, self._network, self._max_grad_norm = name, network, max_grad_norm
        self._optimizer: Any = None
        self._covered: list[int] = []  # which of the network's weights the optimiser was built for
        self.refresh()
        self._as_built = self._recipe()
        # The learning rate before any decay, and as the decay last left it.
        rate = float(network.optimizer.learning_rate)
        self.rates = tf.Variable([rate, rate], trainable=False)

    @property
    def has_schedule(self) -> bool:
        return not isinstance(self._network.optimizer.learning_rate, keras.Variable)

    def refresh(self) -> None:
        """Take on a new optimiser, or weights that have become trainable."""
        network = self._network
        if network.optimizer is None:
            raise InputError(f"the {self._name} was compiled with no optimizer")
        trainable = [i for i, weight in enumerate(network.weights) if weight.trainable]
        if network.optimizer is not self._optimizer:
            self._adopt(network.optimizer, trainable)
        elif not set(trainable) <= set(self._covered):
            # An optimiser cannot take more weights, so it starts afresh, as after `compile`.
            self._adopt(type(self._optimizer).from_config(self._optimizer.get_config()), trainable)

    def decay(self, share: tf.Tensor) -> None:
        """Set the learning rate to a share of its first. A schedule is left to itself."""
        if not self.has_schedule:
            variable = self._network.optimizer.learning_rate
            rate = tf.cast(variable, tf.float32)
            first = tf.where(rate == self.rates[1], self.rates[0], rate)  # the user may have set it
            variable.assign(tf.cast(first * share, variable.dtype))
            self.rates.assign(tf.stack([first, first * share]))

    def describe(self) -> dict[str, Any]:
        """What a file needs, beside the optimiser's variables, to bring it back."""
        self.refresh()
        recipe = self._recipe()
        if recipe == self._as_built:
            return {"covers": self._covered}
        try:
            _from_recipe(json.loads(json.dumps(recipe)))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the {self._name}'s new optimizer or loss cannot be saved ({error}); "
                "compile it in build_network instead"
            ) from None
        return {"covers": self._covered, "recipe": recipe}

    def take_on(self, description: Mapping[str, Any]) -> None:
        self.refresh()
        recipe, covers = description.get("recipe", self._as_built), description["covers"]
        if recipe != self._recipe():
            optimizer, loss = _from_recipe(recipe)
            self._network.compile(optimizer, loss or self._network.loss, auto_scale_loss=False)
            self._adopt(optimizer, covers)
        elif covers != self._covered:
            self._adopt(type(self._optimizer).from_config(self._optimizer.get_config()), covers)

    def _adopt(self, optimizer: keras.optimizers.Optimizer, covered: list[int]) -> None:
        if self._max_grad_norm is not None and optimizer.global_clipnorm != self._max_grad_norm:
            for own in (clip for clip in _CLIPS if getattr(optimizer, clip)):
                raise InputError(f"give max_grad_norm or the {self._name}'s own {own}, not both")
            optimizer.global_clipnorm = self._max_grad_norm
        if not optimizer.built:
            weights = self._network.weights
            optimizer.build([weights[i] for i in covered])
        self._network.optimizer = self._optimizer = optimizer
        self._covered = covered

    def _recipe(self) -> dict[str, Any]:
        """The optimiser's and the loss's names and arguments."""
        optimizer, loss = self._network.optimizer, self._network.loss
        try:
            config = optimizer.get_config()
        except NotImplementedError:  # a schedule of the user's own need not have a config
            config = {"learning_rate": {"class_name": "a schedule with no get_config"}}
        config.pop("name", None)
        if not self.has_schedule:
            config["learning_rate"] = 0.0  # it is one of the variables
        if isinstance(loss, keras.losses.Loss):
            loss = {"class_name": type(loss).__name__, "config": loss.get_config()}
        elif loss is not None:
            loss = name_of("loss", loss) or {"class_name": "an unregistered function"}
        recipe = {"optimizer": {"class_name": type(optimizer).__name__, "config": config}}
        plain: dict[str, Any] = json.loads(json.dumps({**recipe, "loss": loss}, default=str))
        return plain


def _from_recipe(recipe: Mapping[str, Any]) -> tuple[keras.optimizers.Optimizer, Any]:
    """Unlike Keras's own loader, this imports nothing: it chooses among the classes at hand."""

    def made(base: type, described: Mapping[str, Any], **changes: Any) -> Any:
        name = described["class_name"]
        for cls in subclasses(base):
            if cls.__name__ == name:
                return cls(**{**described["config"], **changes})
        raise InputError(f"{name} is not known here")

    rate, loss = recipe["optimizer"]["config"]["learning_rate"], recipe["loss"]
    if isinstance(rate, Mapping):
        rate = made(keras.optimizers.schedules.LearningRateSchedule, rate)
    optimizer = made(keras.optimizers.Optimizer, recipe["optimizer"], learning_rate=rate)
    return optimizer, made(keras.losses.Loss, loss) if isinstance(loss, Mapping) else lookup(
        "loss", loss
    )
