"""`init`: the run or the agent that a new run begins from."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import agents
from agents.errors import InputError
from agents.settings import Settings
from agents.storage import archive
from agents.subclassing.names import DEFINED
from pglab.runs.config import Config, Origin
from pglab.runs.folder import INIT, Run

# The settings that shape the networks. A new run has them from its origin, not from its preset.
_SHAPE = ("shared_body", "memory", "memory_size", "normalize_observations", "normalize_rewards")
_LAYERS = ("hidden_sizes", "activation", "body", "output_activation")


class Init:
    """`source` is a run, its folder, a saved agent's file, or an agent. It is only read."""

    def __init__(self, source: Any) -> None:
        if not (type(source) in DEFINED or isinstance(source, str | Path | Run)):
            raise InputError(f"init is a run, a saved agent's file or an agent, not {source!r:.60}")
        self._source = source

    @cached_property
    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        from agents.storage.warm_start import start_from

        source = self._source
        if type(source) not in DEFINED:
            source = Run(source).load_agent() if Path(source).is_dir() else agents.load(source)
        return start_from(source)

    @property
    def origin(self) -> Origin:
        header, arrays = self.state
        weights = (array.tobytes() for name, array in arrays.items() if "/weights/" in name)
        return Origin(
            source=None if type(self._source) in DEFINED else str(Path(self._source).resolve()),
            agent=header["class"],
            updates=header["updates"],
            digest=hashlib.sha256(b"".join(weights)).hexdigest()[:16],
        )

    def settings(self, kind: type[Settings], given: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that an agent of that `kind` must have. A `given` one may not differ."""
        header, arrays = self.state
        own = {name: Settings.model_fields[name].default for name in _SHAPE} | header["settings"]
        taken = {name: own[name] for name in _SHAPE if name not in kind.unused}
        for name in taken.keys() & given.keys():
            _require_same(name, given[name], own[name])
        for network in "actor", "critic":
            group = f"{network}_kwargs"
            if group in kind.unused or f"{network}/rates" not in arrays:
                continue
            names = [name for name in _LAYERS if name != "output_activation" or network == "critic"]
            taken[group] = {name: own[group].get(name) for name in names}
            asked = given.get(group) or {}
            for name in taken[group].keys() & asked.keys():
                _require_same(f"{group}.{name}", asked[name], taken[group][name])
            if "output_gain" in asked:
                raise InputError(f"{group}.output_gain would have no effect: init sets the weights")
        if (
            "initial_std" in given
            and header["has_learnt_spread"]
            and given["initial_std"] != own["initial_std"]
        ):
            raise InputError("initial_std would have no effect: init's policy has learnt its own")
        return taken


def _require_same(name: str, given: Any, own: Any) -> None:
    if (list(given) if isinstance(given, tuple) else given) != own:
        raise InputError(f"init's networks were built with {name}={own}, which cannot be changed")


def kept_with(folder: Path, config: Config) -> Any:
    """The origin's state that a run keeps, if it has one."""
    if config.init is None:
        return None
    # A study keeps it for all of its seeds.
    for path in folder / INIT, folder.resolve().parent / INIT:
        if path.exists():
            return archive.read(path)
    raise InputError(f"{folder} began from {INIT}, which is missing")
