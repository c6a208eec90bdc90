"""Between an environment's spaces and the flat float32 vectors that the networks see."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from agents.errors import DivergedError, InputError
from agents.settings import Settings

Array = NDArray[Any]

_FLOAT32_MAX = float(np.finfo(np.float32).max)
# Environments often write "no bound" as a huge number. A range this wide says nothing of scale.
_UNBOUNDED = 1e6
_FLAT = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Text)


@dataclass(frozen=True)
class Spaces:
    """All that an agent needs of an environment."""

    observation_space: Space[Any]
    action_space: Space[Any]


def _numbers(value: Any, shape: tuple[int, ...], what: str) -> Array:
    """`value` as a flat vector, if it is finite numbers of the right shape."""
    try:
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"the {what} must be numbers of shape {shape}: {value!r:.60}") from None
    if array.shape != shape:
        raise InputError(f"the {what} has shape {array.shape}, but its space has shape {shape}")
    flat = array.ravel()
    # NaN fails every comparison. The sum of squares is the quick test, and nearly always passes.
    if not (np.vdot(flat, flat) <= _FLOAT32_MAX or np.abs(flat).max() <= _FLOAT32_MAX):
        index = int(np.argmin(np.abs(flat) <= _FLOAT32_MAX))
        raise _not_finite(f"the {what}, at index {index},", flat[index])
    return flat


def _not_finite(what: str, value: float) -> InputError:
    kind = "NaN" if math.isnan(value) else "infinite" if math.isinf(value) else "beyond float32"
    return InputError(f"{what} is {kind} ({value})")


def checked_reward(reward: Any) -> float:
    try:
        number = float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        raise InputError(f"the reward must be one number, not {reward!r:.60}") from None
    if not abs(number) <= _FLOAT32_MAX:
        raise _not_finite("the reward", number)
    return number


def plain_key(key: Any) -> Any:
    """A Dict's key as JSON can hold it. A tuple becomes a list."""
    if isinstance(key, tuple):
        return [plain_key(part) for part in key]
    plain = key.item() if isinstance(key, np.generic) else key
    if not (plain is None or (isinstance(plain, str | int | float) and plain == plain)):
        raise InputError(
            f"unsupported key {key!r:.60} in a Dict space: it could not be saved; "
            "use text, numbers or tuples of them"
        )
    return plain


def _require_flat(space: Space[Any]) -> None:
    for key in space.keys() if isinstance(space, spaces.Dict) else ():
        plain_key(key)
    if isinstance(space, spaces.Dict | spaces.Tuple | spaces.OneOf):
        for part in space.values() if isinstance(space, spaces.Dict) else space.spaces:
            _require_flat(part)
    elif not isinstance(space, _FLAT):
        raise InputError(
            f"unsupported observation space {type(space).__name__}: "
            "it does not flatten to a vector of fixed size"
        )


def leaves_of(space: Space[Any]) -> Iterator[Space[Any]]:
    """The parts of a space that are no Dict or Tuple, in the order in which they are flattened."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space.spaces:
            yield from leaves_of(part)
    else:
        yield space


def leaves(space: Space[Any], value: Any, what: str) -> Iterator[tuple[Space[Any], Any, str]]:
    """Each of those parts, with its value and its name."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield space, value, what
        return
    parts = list(space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces))
    try:
        values = [value[key] for key, _ in parts] if len(value) == len(parts) else None
    except (KeyError, IndexError, TypeError):
        values = None
    if values is None:
        raise _outside(space, value, what)
    for (key, part), inner in zip(parts, values, strict=True):
        yield from leaves(part, inner, f"{what}[{key!r}]")


def flatten_leaf(space: Space[Any], value: Any, what: str) -> Array:
    """Gymnasium's `flatten`, with the checks that it leaves out."""
    if isinstance(space, spaces.Box):
        return _numbers(value, space.shape, what)
    if space.contains(value):
        return np.asarray(spaces.flatten(space, value))
    raise _outside(space, value, what)


def _outside(space: Space[Any], value: Any, what: str) -> InputError:
    return InputError(f"the {what} {value!r:.60} is not in its space, {space!s:.100}")


def _places(space: spaces.Discrete[Any], values: list[Any], what: str = "observation") -> list[int]:
    """Discrete observations, counted from 0."""
    start, n = int(space.start), int(space.n)
    for value in values:
        # The first test is the quick one, for the usual kinds of number.
        is_whole = isinstance(value, int | np.int64)
        if not (start <= value < start + n if is_whole else space.contains(value)):
            raise InputError(f"the {what} {value!r:.60} is not in its space, {space}")
    return [int(value) - start for value in values]


class Observations:
    """Flattens observations as `gymnasium.spaces.flatten` does: a Discrete becomes one-hot."""

    words = pixels = 0  # see `images.Frames`

    def __init__(self, space: Space[Any]) -> None:
        _require_flat(space)
        self.space = space
        self.flat_size: int = spaces.flatdim(space)  # what `actor_net` and `critic_net` take
        self.size = self.flat_size  # what a rollout holds
        if self.size == 0:
            raise InputError(f"unsupported observation space {space}: it is empty")

    def encode(self, observation: Any, what: str = "observation") -> Array:
        if isinstance(self.space, spaces.Box):
            return _numbers(observation, self.space.shape, what)
        return np.concatenate(
            [flatten_leaf(*leaf) for leaf in leaves(self.space, observation, what)]
        )

    def encode_all(self, observations: list[Any]) -> Array:
        """[N, size]. The usual kinds are checked together, which is much quicker."""
        if isinstance(self.space, spaces.Discrete):
            rows = np.zeros((len(observations), self.size), np.float32)
            rows[np.arange(len(rows)), _places(self.space, observations)] = 1
            return rows
        if isinstance(self.space, spaces.Box):
            shape = (len(observations), *self.space.shape)
            with suppress(InputError):  # the slow way below says which observation is at fault
                return _numbers(observations, shape, "batch").reshape(-1, self.size)
        return np.array([self.encode(observation) for observation in observations])


class StateNumbers(Observations):
    """Discrete observations as one number each, so that a step's cost is the same in any table."""

    space: spaces.Discrete[Any]

    def __init__(self, space: Space[Any]) -> None:
        super().__init__(space)
        self.size = 1

    def encode(self, observation: Any, what: str = "observation") -> Array:
        return np.array(_places(self.space, [observation], what), np.float64)

    def encode_all(self, observations: list[Any]) -> Array:
        return np.array(_places(self.space, observations), np.float32)[:, np.newaxis]


class Choices:
    """Discrete, MultiDiscrete and MultiBinary actions. Each part's choices are counted from 0."""

    def __init__(self, space: Any) -> None:
        self.space = space
        if isinstance(space, spaces.MultiBinary):
            counts, start = np.full(space.shape, 2), np.zeros(space.shape)
        else:
            counts, start = (
                space.n if isinstance(space, spaces.Discrete) else space.nvec,
                space.start,
            )
        self.counts: list[int] = np.ravel(counts).tolist()
        self.start = np.ravel(start).astype(np.int64)
        self.offsets = np.cumsum([0, *self.counts[:-1]])  # of the parts, when side by side
        self._first = int(self.start.sum())  # a Discrete's start
        self.size = len(self.counts)
        self.output_size = sum(self.counts)
        self.noise_size = self.size * max(self.counts, default=0)

    def encode(self, action: Any) -> Any:
        if isinstance(self.space, spaces.Discrete) and isinstance(action, int | np.integer):
            indices = [int(action) - self._first]  # the usual case, made quick
            if 0 <= indices[0] < self.output_size:
                return indices
        else:
            indices = (_numbers(action, self.space.shape or (), "action") - self.start).tolist()
        if not all(0 <= i < n and i == int(i) for i, n in zip(indices, self.counts, strict=True)):
            raise InputError(f"the action {action!r:.60} is not in its space, {self.space}")
        return indices

    def decode(self, actions: Array) -> list[Any]:
        """[N, size] from the policy -> N actions for the environment."""
        numbers = _finite(actions)
        if isinstance(self.space, spaces.Discrete):
            return [int(number) + self._first for number in numbers]
        shifted = actions.astype(np.int64) + self.start
        return list(shifted.reshape(-1, *self.space.shape).astype(self.space.dtype))


class Reals:
    """Box actions. The policy's samples are unbounded; the environment gets them clipped."""

    def __init__(self, space: spaces.Box[Any]) -> None:
        self.space = space
        self.low = space.low.ravel().astype(np.float64)
        self.high = space.high.ravel().astype(np.float64)
        self.size = self.output_size = self.noise_size = self.low.size
        self._whole = not np.issubdtype(space.dtype, np.floating)
        # A network output of 0 means `centre`, and of 1 means `centre + radius`.
        has_low, has_high = self.low > -_UNBOUNDED, self.high < _UNBOUNDED
        low = np.where(has_low, self.low, np.where(has_high, self.high - 2, -1.0))
        high = np.where(has_high, self.high, low + 2)
        self.centre = (low + high) / 2
        self.radius = np.where(high > low, (high - low) / 2, 1.0)

    def encode(self, action: Any) -> Array:
        return _numbers(action, self.space.shape, "action")

    def decode(self, actions: Array) -> list[Any]:
        """[N, size] from the policy -> N actions for the environment."""
        _finite(actions)
        if self._whole:
            actions = np.rint(actions)
        clipped = np.minimum(np.maximum(actions, self.low), self.high).astype(self.space.dtype)
        shape = self.space.shape
        return list(clipped) if len(shape) == 1 else [row.reshape(shape) for row in clipped]


def _finite(actions: Array) -> list[float]:
    """The policy's samples, checked here because no environment may be sent a NaN."""
    numbers: list[float] = actions.ravel().tolist()
    if not math.isfinite(sum(numbers)):
        raise DivergedError("the policy's output")
    return numbers


def action_codec(space: Space[Any]) -> Choices | Reals:
    if not isinstance(
        space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box
    ):
        raise InputError(
            f"unsupported action space {type(space).__name__}: "
            "the agents take Discrete, MultiDiscrete, MultiBinary and Box"
        )
    codec = Reals(space) if isinstance(space, spaces.Box) else Choices(space)
    if codec.size == 0:
        raise InputError(f"unsupported action space {space}: it is empty")
    return codec


def is_discrete(env: Any) -> bool:
    """Whether an environment's actions, or an agent's, are choices and not numbers."""
    return not isinstance(env.action_space, spaces.Box)


def require_kinds(settings: Settings, env: Any) -> None:
    """Refuse an environment, or its `Spaces`, if the agent with these settings cannot use it."""
    for what, kinds, space in (
        ("observations", settings.observation_kinds, env.observation_space),
        ("actions", settings.action_kinds, env.action_space),
    ):
        if kinds is not None and _kind(space) not in kinds:
            raise InputError(f"this agent needs {' or '.join(kinds)} {what}, not {_kind(space)}")


def _kind(space: Space[Any]) -> str:
    if isinstance(space, spaces.Box):
        bounded = (space.low > -_UNBOUNDED).all() and (space.high < _UNBOUNDED).all()
        return "bounded Box" if bounded else "unbounded Box"
    return "Discrete" if isinstance(space, spaces.Discrete) else type(space).__name__
