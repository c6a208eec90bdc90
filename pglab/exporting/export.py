"""`export`: the policy as plain Keras and as a SavedModel, for programs without this project."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.errors import InputError
from agents.experience import space_json
from agents.experience.spaces import Choices
from agents.storage.archive import StrPath
from agents.subclassing.overrides import overridden
from pglab.exporting import converters
from pglab.runs.claiming import require_writable, unused
from pglab.runs.folder import Run, run_of
from pglab.runs.temporary import lasting

if TYPE_CHECKING:
    from agents.base import Agent


def export(
    source: "Run | StrPath | Agent",
    out: StrPath | None = None,
    *,
    formats: Sequence[str] = (),
    best: bool = False,
) -> Path:
    """Write `policy.keras`, `saved_model/` and `spaces.json` into a new folder, and return it.

    Both models map a batch of flat float32 observations to `action`, the greedy action as the
    environment takes it, and to `probabilities`, or `mean` and `std`, for sampling. An agent with
    masks or memory takes those too. `out` defaults to `export` in the run's folder.

    `formats` may add "onnx" (`policy.onnx`) and "litert" (`policy.tflite`), which take and give the
    same. `best` exports the agent that scored highest while the run trained.
    """
    formats = converters.checked(formats)
    run = run_of(source, best)
    folder = Path(out) if out is not None else unused((run.folder if run else Path()) / "export")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; choose another folder")
    require_writable(folder)
    agent: Agent = source if run is None else run.load_agent(best)  # type: ignore[assignment]
    name = type(agent).__name__
    if not hasattr(agent, "networks"):
        raise InputError(
            f"{name} is not one of this library's agents, so it has no policy to export"
        )
    if "actor" not in agent.networks:
        raise InputError(f"{name} acts through a model, and has no policy to export")
    for method in overridden(agent, "decide", "choose", "action_for"):
        raise InputError(
            f"{name}.{method} is Python, which an exported model cannot run; "
            "put what it does in policy, with TensorFlow's operations"
        )

    spaces = {
        "observation_space": space_json.describe(agent.observation_space),
        "action_space": space_json.describe(agent.action_space),
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Built aside and moved into place, so that the folder is whole or absent.
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-") as temporary:
        built = Path(temporary, "export")
        built.mkdir()
        _write_models(agent, built, formats)
        (built / "spaces.json").write_text(json.dumps(spaces, indent=2) + "\n", "utf-8")
        if folder.exists():
            folder.rmdir()
        built.rename(folder)
    return lasting(folder)


def _write_models(agent: "Agent", folder: Path, formats: list[str]) -> None:
    """Write the models, and check that each file loads and gives what the agent gives."""
    import keras
    import numpy as np
    import tensorflow as tf

    from agents.networks.building import in_float32
    from pglab.exporting.plain_policy import input_sizes, joined, mask_in, outputs, plain_policy

    rng = np.random.default_rng(0)
    given = {
        n: rng.normal(size=(16, size)).astype("float32") for n, size in input_sizes(agent).items()
    }

    if isinstance(agent.actions, Choices) and (mask := mask_in(agent, given)) is not None:
        mask[:] = rng.random(mask.shape) < 0.7
        mask[:, agent.actions.offsets] = 1  # a mask must allow something

    def require_same(got: Any, what: str) -> None:
        for name, values in own.items():
            close = (
                np.isclose(got[name], values, 1e-3, 1e-3) if got[name].shape == values.shape else 0
            )
            # Rounding may tip a choice between two equal actions.
            if np.mean(close) < (0.8 if name == "action" else 1):
                raise InputError(f"as {what}, it gives other actions")

    try:
        with in_float32():
            model = plain_policy(agent)
            model.save(folder / "policy.keras")
            loaded = keras.saving.load_model(folder / "policy.keras")
            own = outputs(agent, tf.convert_to_tensor(joined(agent, given)))
            require_same(
                loaded(given if len(given) > 1 else given["observations"]), "a Keras model"
            )
            model.export(str(folder / "saved_model"), format="tf_saved_model", verbose=False)
            for name in formats:
                require_same(converters.FORMATS[name](model, folder, given), name)
    except (ValueError, TypeError, NotImplementedError) as error:  # an InputError is the first
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"cannot export {type(agent).__name__}'s policy: {cause:.300}") from None
