"""The share of a run that goes on logs, checkpoints and the progress display, by sampling."""

import json
import signal
import sys
import time
import traceback
from types import FrameType
from typing import Any

import pglab


def main(job: dict[str, Any]) -> dict[str, float]:
    pglab.configure()
    spent, last = {True: 0.0, False: 0.0}, 0.0

    def sample(_: int, frame: FrameType | None) -> None:
        nonlocal last
        files = (inner.f_code.co_filename for inner, _ in traceback.walk_stack(frame))
        spent[any(file.endswith("recorder.py") for file in files)] += time.perf_counter() - last
        last = time.perf_counter()

    def begin(_: object) -> None:  # after the first update, since compiling would flatter the share
        nonlocal last
        last = time.perf_counter()
        signal.signal(signal.SIGALRM, sample)
        signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)

    pglab.train(**job, callbacks=[begin], callback_every=10**15)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return {"share": spent[True] / sum(spent.values())}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
