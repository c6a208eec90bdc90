"""Trying a reader's function on a small case, and saying what is wrong with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from traceback import extract_tb
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from agents.experience.spaces import Array

FLIPPED = "The sign is flipped: this is the negative of the answer."


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["correct", "not attempted", "not yet"]
    advice: str = ""

    def __repr__(self) -> str:
        return f"{self.outcome.capitalize()}. {self.advice}".strip()


@dataclass(frozen=True)
class Exercise:
    """One case, chosen so that each typical mistake gives a result of its own."""

    arguments: Mapping[str, Any]  # lists become arrays
    answer: ArrayLike
    mistakes: Mapping[str, ArrayLike]  # a diagnosis, and the result that it explains
    # For a function of tensors: the right gradient in some arguments. Zero means "held fixed".
    gradients: Mapping[str, ArrayLike] = field(default_factory=dict)

    def check(self, function: Callable[..., Any]) -> Verdict:
        try:
            result, gradients = self._call(function)
        except NotImplementedError:
            result = None
        except Exception as error:
            return Verdict("not yet", f"{_describe(error, function)}\n{self._case()}")
        if result is None or result is ...:
            return Verdict("not attempted", "When you are ready, return your answer and run again.")
        fault = self._fault_in_value(result) or self._fault_in_gradients(gradients)
        return Verdict("not yet", f"{fault}\n{self._case()}") if fault else Verdict("correct")

    def _call(self, function: Callable[..., Any]) -> tuple[Any, dict[str, Any]]:
        arguments = {
            name: np.array(value) if isinstance(value, list) else value
            for name, value in self.arguments.items()
        }
        if not self.gradients:
            with np.errstate(all="ignore"):  # a NaN gets a message of its own
                return function(*arguments.values()), {}
        import tensorflow as tf

        tensors = {name: tf.constant(value, tf.float32) for name, value in arguments.items()}
        watched = {name: tensors[name] for name in self.gradients}
        with tf.GradientTape() as tape:
            tape.watch(watched)
            result = function(*tensors.values())
        if not (tf.is_tensor(result) and result.dtype.is_floating):
            return result, {name: np.zeros(tensor.shape) for name, tensor in watched.items()}
        return result, tape.gradient(result, watched, unconnected_gradients="zero")

    def _fault_in_value(self, result: Any) -> str | None:
        answer = np.asarray(self.answer, np.float64)
        try:
            value = np.asarray(np.real_if_close(np.asarray(result)).tolist(), np.float64)
        except (TypeError, ValueError):
            return f"The result should be real numbers, not {result!r:.60}."
        if value.shape != answer.shape:
            wanted = f"have shape {answer.shape}" if answer.shape else "be one number"
            return (
                f"The result should {wanted}, but its shape is {value.shape}. "
                "Look for a sum over the wrong axis, or for arrays that broadcast by accident."
            )
        if not np.isfinite(value).all():
            return "The result holds NaN or infinity. Look for a division by 0 or the log of 0."
        if _same(value, answer):
            return None
        for diagnosis, mistaken in {FLIPPED: -answer, **self.mistakes}.items():
            if _same(value, mistaken):
                return diagnosis
        for diagnosis, mistaken in self.mistakes.items():
            if _same(-value, mistaken):
                return f"{diagnosis} The sign is flipped too."
        return f"The result is {_text(value)}, and it should be {_text(answer)}."

    def _fault_in_gradients(self, gradients: Mapping[str, Any]) -> str | None:
        for name, wanted in self.gradients.items():
            found = np.asarray(gradients[name], np.float64)
            if _same(found, wanted):
                continue
            if not np.any(wanted):
                fault = f"a stop-gradient is missing: `{name}` should be held fixed"
            elif not found.any():
                fault = f"no gradient reaches `{name}`: keep to TensorFlow, and do not stop it"
            else:
                fault = f"its gradient in `{name}` is {_text(found)}, not {_text(wanted)}"
            return f"The value is right, but {fault}."
        return None

    def _case(self) -> str:
        return "It was given " + ", ".join(f"{k}={v}" for k, v in self.arguments.items()) + "."


def _same(value: Array, other: ArrayLike) -> bool:
    return bool(np.allclose(value, other, rtol=1e-4, atol=1e-5))


def _text(value: ArrayLike) -> str:
    return str(np.round(np.asarray(value), 4).tolist())


def _describe(error: Exception, function: Callable[..., Any]) -> str:
    name = getattr(getattr(function, "__code__", None), "co_name", None)
    lines = [frame.line for frame in extract_tb(error.__traceback__) if frame.name == name]
    where = f", at `{lines[-1]}`" if lines and lines[-1] else ""
    return f"Your function raised {type(error).__name__}{where}: {error!s:.300}"
