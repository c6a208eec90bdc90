"""Trying a reader's function on many cases, and saying what is wrong with it."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from agents.experience.spaces import Array
from pglab.course.verdict import Verdict, describe

FLIPPED = "The sign is flipped: this is the negative of the answer."
NO_DISCOUNT = "The discount is missing: gamma should multiply whatever comes a step later."
PAST_THE_END = "This bootstraps past the end: nothing follows a terminated step."
SUMMED = "This is the sum, where the mean is wanted."

_DRAWN_CASES = 30
_NUDGE = 1e-6
_NOTHING = "Your function returned nothing."

Case = SimpleNamespace  # a function's arguments, in order
Formula = Callable[[Any], Any]  # from a case to a result


class Draw:
    """Short random numbers for a case. `n` and `m` are its sizes, which vary from case to case."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.n, self.m = self.rng.integers(2, 7, size=2).tolist()

    def between(self, low: float, high: float, *shape: int) -> Any:
        return np.round(self.rng.uniform(low, high, shape), 2).tolist()

    def numbers(self, *shape: int) -> Any:
        return self.between(-5, 5, *shape)

    def fraction(self) -> Any:
        return self.between(0.1, 0.95)

    def flags(self, *shape: int) -> Any:
        return (1.0 * (self.rng.random(shape) < 0.4)).tolist()

    def indices(self, count: int, *shape: int) -> Any:
        return self.rng.integers(count, size=shape).tolist()

    def chances(self, *shape: int) -> Any:
        """Along the last axis they sum to 1, and none is 0."""
        *rows, size = shape
        hundredths = [
            1 + self.rng.multinomial(100 - size, self.rng.dirichlet(np.ones(size)))
            for _ in np.ndindex(*rows)
        ]
        return (np.reshape(hundredths, shape) / 100).tolist()


class _Try(NamedTuple):
    case: Case
    value: Array | None  # None unless it is finite numbers, in the answer's shape
    fault: str | None


@dataclass(frozen=True)
class Exercise:
    # A case to work by hand. Only its answer is ever shown, so the others cannot be pasted in.
    example: Mapping[str, Any]
    draw: Callable[[Draw], tuple[Any, ...]]  # the arguments of another case
    answer: Formula
    # A diagnosis, and what it explains: another formula, or the answer to other arguments.
    mistakes: Mapping[str, Formula | Mapping[str, Any]]
    # For a function of tensors: the arguments that its gradient should reach, and should not.
    varied: tuple[str, ...] = ()
    held: tuple[str, ...] = ()

    def cases(self) -> Iterator[Case]:
        drawn = (self.draw(Draw(seed)) for seed in range(_DRAWN_CASES))
        for values in chain([self.example.values()], drawn):
            yield Case(**dict(zip(self.example, map(_as_array, values), strict=True)))

    def check(self, function: Callable[..., Any]) -> Verdict:
        tries = (self._try(function, case) for case in self.cases())
        for number, one in enumerate(tries):
            fault = one.fault
            if fault == _NOTHING and not number:
                return Verdict(
                    "not attempted", "When you are ready, return your answer and run again."
                )
            if one.value is not None and not _same(one.value, self.answer(one.case)):
                # On the example, each known mistake has a result of its own.
                evidence = [one, *islice(tries, 4)] if number else [one]
                fault = self._diagnosis(evidence) or self._mismatch(one, not number)
            if fault:
                given = (f"{k}={np.asarray(v).tolist()}" for k, v in vars(one.case).items())
                return Verdict("not yet", f"{fault}\nIt was given {', '.join(given)}.")
        return Verdict("correct")

    def _try(self, function: Callable[..., Any], case: Case) -> _Try:
        try:
            result, gradients = self._call(function, deepcopy(vars(case)))
        except NotImplementedError:
            result, gradients = None, {}
        except Exception as error:
            return _Try(case, None, f"Your function {describe(error, function)}")
        if result is None or result is ...:
            return _Try(case, None, _NOTHING)
        try:
            value = np.asarray(np.real_if_close(np.asarray(result)).tolist(), np.float64)
        except (TypeError, ValueError):
            return _Try(case, None, f"The result should be real numbers, not {result!r:.60}.")
        if fault := _fault_in_form(value, np.shape(self.answer(case))):
            return _Try(case, None, fault)
        return _Try(case, value, self._fault_in_gradients(gradients, case))

    def _call(self, function: Any, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if not self.varied:
            with np.errstate(all="ignore"):  # a NaN gets a message of its own
                return function(*arguments.values()), {}
        import tensorflow as tf

        tensors = {name: tf.constant(value, tf.float32) for name, value in arguments.items()}
        watched = {name: tensors[name] for name in (*self.varied, *self.held)}
        with tf.GradientTape() as tape:
            tape.watch(watched)
            result = function(*tensors.values())
        if not (tf.is_tensor(result) and result.dtype.is_floating):
            return result, {name: np.zeros(tensor.shape) for name, tensor in watched.items()}
        gradients = tape.gradient(result, watched, unconnected_gradients="zero")
        # The gradient of a `gather` comes as a list of rows.
        return result, {name: tf.convert_to_tensor(found) for name, found in gradients.items()}

    def _diagnosis(self, tries: list[_Try]) -> str | None:
        """A known mistake, if it explains the result of each of these tries."""

        def explains(mistake: Formula | Mapping[str, Any], sign: int) -> bool:
            return all(
                _same(sign * value, self._mistaken(mistake, case))
                for case, value, _ in tries
                if value is not None
            )

        if explains(self.answer, -1):
            return FLIPPED
        for sign, also in (1, ""), (-1, " The sign is flipped too."):
            for diagnosis, mistake in self.mistakes.items():
                if explains(mistake, sign):
                    return diagnosis + also
        return None

    def _mistaken(self, mistake: Formula | Mapping[str, Any], case: Case) -> Any:
        if callable(mistake):
            return mistake(case)
        changes = {name: 0 * getattr(case, name) + value for name, value in mistake.items()}
        return self.answer(Case(**vars(case) | changes))

    def _mismatch(self, one: _Try, is_example: bool) -> str:
        if is_example:
            wanted = _text(self.answer(one.case))
            return f"The result is {_text(one.value)}, and it should be {wanted}."
        return f"The first case is right, but on another the result, {_text(one.value)}, is not."

    def _fault_in_gradients(self, gradients: Mapping[str, Any], case: Case) -> str | None:
        for name, gradient in gradients.items():
            found = np.asarray(gradient, np.float64)
            if _same(found, np.zeros_like(found) if name in self.held else self._slope(case, name)):
                continue
            if name in self.held:
                fault = f"a stop-gradient is missing: `{name}` should be held fixed"
            elif not found.any():
                fault = f"no gradient reaches `{name}`: keep to TensorFlow, and do not stop it"
            else:
                fault = f"its gradient in `{name}`, {_text(found)}, is not"
            return f"The value is right, but {fault}."
        return None

    def _slope(self, case: Case, name: str) -> Array:
        """The answer's gradient in one argument, by nudging each of its numbers."""
        here = np.asarray(getattr(case, name), np.float64)
        nudges = _NUDGE * np.eye(here.size).reshape(here.size, *here.shape)
        up, down = (
            np.array([self.answer(Case(**vars(case) | {name: here + sign * n})) for n in nudges])
            for sign in (1, -1)
        )
        return np.asarray((up - down) / (2 * _NUDGE)).reshape(here.shape)


def _as_array(value: Any) -> Any:
    return np.array(value) if isinstance(value, list) else value


def _fault_in_form(value: Array, shape: tuple[int, ...]) -> str | None:
    if value.shape != shape:
        wanted = f"have shape {shape}" if shape else "be one number"
        return (
            f"The result should {wanted}, but its shape is {value.shape}. "
            "Look for a sum over the wrong axis, or for arrays that broadcast by accident."
        )
    if not np.isfinite(value).all():
        return "The result holds NaN or infinity. Look for a division by 0 or the log of 0."
    return None


def _same(value: Array, other: Any) -> bool:
    return value.shape == np.shape(other) and bool(np.allclose(value, other, rtol=1e-4, atol=1e-4))


def _text(value: Any) -> str:
    return str(np.round(np.asarray(value, np.float64), 4).tolist())
