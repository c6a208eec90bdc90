"""A run's logs for TensorBoard, which is an extra."""

import time
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from pglab.envs.making import missing_extra


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise missing_extra("TensorBoard logging", "tensorboard")


class Board:
    def __init__(self, folder: Path, first_step: int) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        self._writer = EventFileWriter(str(folder / "tensorboard"))
        # This makes TensorBoard forget what a killed run logged after its last checkpoint.
        restart = SessionLog(status=SessionLog.START)
        self._writer.add_event(Event(step=first_step + 1, session_log=restart))

    def add(self, step: int, scalars: Mapping[str, float]) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.compat.proto.summary_pb2 import Summary

        values = [Summary.Value(tag=name, simple_value=value) for name, value in scalars.items()]
        self._writer.add_event(
            Event(wall_time=time.time(), step=step, summary=Summary(value=values))
        )

    def close(self) -> None:
        self._writer.close()
