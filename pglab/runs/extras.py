"""What a run needs beside its config, which can name a function but cannot hold one."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pglab.envs.making import EnvMaker

Callback = Callable[[Any], object]


class Extras(NamedTuple):
    tensorboard: bool = False
    eval_env: str | EnvMaker | None = None  # None for the run's own
    callbacks: tuple[Callback, ...] = ()
    init: Any = None  # the header and the arrays that a warm start begins from
