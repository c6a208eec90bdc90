"""The `pglab` command. Each verb passes its flags to the function of the same name.

A verb imports its function only when it runs, so that `--help` answers at once.
"""

import os
import sys
from collections.abc import Callable
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

import tyro

from pglab import catalogue
from pglab.cli.flags import hyperparameters, hyperparameters_of
from pglab.cli.training import resume, sweep, train
from pglab.cli.using import compare, evaluate, export, grade, list_, watch
from pglab.runtime import configure, short_errors


def _with_settings(verb: Callable[..., Any], words: list[str]) -> Callable[..., Any]:
    """Give `train` or `sweep` its flags for the settings. Its help shows only one agent's."""
    is_called, entries = words[:1] == [verb.__name__], dict(catalogue.AGENTS)
    agent, env, *_ = [*takewhile(lambda word: word[:1] != "-", words[1:] * is_called), None, None]
    if agent and ":" in agent:
        configure("--gpu" in words)  # before the class's module loads TensorFlow
        agent = catalogue.name_for(agent)
        entries[agent] = catalogue.entry(agent)
    if is_called and not {"-h", "--help"} & set(words):
        flags = hyperparameters(entries)
    elif agent:
        preset = dict(pairwise(w for word in words for w in word.split("="))).get("--preset")
        flags = hyperparameters_of(agent, env, preset)
    else:
        flags = hyperparameters({})
    verb.__annotations__["hyperparameters"] = flags
    verb.__defaults__ = (*(verb.__defaults__ or ())[:-1], flags())
    return verb


def main() -> None:
    words = sys.argv[1:]
    if any(":" in word for word in words):  # `module:name` is found here, as by `python -m`
        sys.path.append(os.fspath(Path.cwd()))
    with short_errors():
        training = _with_settings(train, words), resume, _with_settings(sweep, words)
        verbs: list[Callable[..., Any]] = [
            *training,
            evaluate,
            compare,
            watch,
            export,
            grade,
            list_,
        ]
        tyro.extras.subcommand_cli_from_dict(
            {verb.__name__.rstrip("_"): verb for verb in verbs},
            prog="pglab",
            description="Train, compare and export policy-gradient agents.",
            config=[tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone],
        )
