"""The share of a run that goes on logs, checkpoints and the progress display."""

import json
import sys
import time
from typing import Any

import pglab


def main(job: dict[str, Any]) -> dict[str, float]:
    pglab.configure()
    from pglab.runs.recorder import Recorder

    spent = 0.0

    def clocked(method: Any) -> Any:
        def call(*arguments: Any) -> None:
            nonlocal spent
            began = time.perf_counter()
            method(*arguments)
            spent += time.perf_counter() - began

        return call

    for name in "add_episodes", "add_update", "add_updates", "tick", "__exit__":
        setattr(Recorder, name, clocked(getattr(Recorder, name)))
    run = pglab.train(**job)
    # Without the time to the first update, which is compiling and would flatter the share.
    return {"share": spent / (run.position.seconds - run.updates["seconds"][0])}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
