"""`export`: the policy as plain Keras and as a SavedModel, for programs without this project."""

import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from agents.errors import InputError
from agents.experience import space_json
from agents.storage.archive import StrPath
from pglab.runs.claiming import require_writable, unused
from pglab.runs.folder import Run, as_run
from pglab.runs.temporary import lasting

if TYPE_CHECKING:
    from agents.base import Agent


def export(source: "Run | StrPath | Agent", out: StrPath | None = None) -> Path:
    """Write `policy.keras`, `saved_model/` and `spaces.json` into a new folder, and return it.

    Both models map a batch of flat float32 observations to `action`, the greedy action as the
    environment takes it, and to `probabilities`, or `mean` and `std`, for sampling. `out` defaults
    to `export` in the run's folder.
    """
    run = None if hasattr(source, "decide") else as_run(source)
    folder = Path(out) if out is not None else unused((run.folder if run else Path()) / "export")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; choose another folder")
    require_writable(folder)
    agent: Agent = source if run is None else run.load_agent()  # type: ignore[assignment]
    if "actor" not in agent.networks:
        raise InputError(
            f"{type(agent).__name__} acts through a model, and has no policy to export"
        )

    from pglab.exporting.plain_policy import plain_policy

    model = plain_policy(agent)
    spaces = {
        "observation_space": space_json.describe(agent.observation_space),
        "action_space": space_json.describe(agent.action_space),
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Built aside and moved into place, so that the folder is whole or absent.
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-") as temporary:
        built = Path(temporary, "export")
        built.mkdir()
        model.save(built / "policy.keras")
        model.export(str(built / "saved_model"), format="tf_saved_model", verbose=False)
        (built / "spaces.json").write_text(json.dumps(spaces, indent=2) + "\n", "utf-8")
        if folder.exists():
            folder.rmdir()
        built.rename(folder)
    return lasting(folder)
