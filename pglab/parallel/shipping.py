"""A run's folder as bytes, for a worker that has another disk."""

from pathlib import Path

from agents.errors import InputError
from agents.storage.archive import replacing
from pglab.runs.folder import RUN_FILES

Files = dict[str, bytes]

_BOARD = "tensorboard"


def pack_run(folder: Path, board: bool = True) -> Files:
    # The checkpoint is read first, so that the logs of a run that is going on reach past it.
    paths = [folder / name for name in reversed(RUN_FILES)]
    paths += folder.glob(f"{_BOARD}/events.*") if board else []
    for path in paths:
        if path.is_symlink():  # a folder from somebody else must not send a file outside it
            raise InputError(f"{path} is a link; a run only sends files of its own")
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths if p.is_file()}


def unpack_run(files: Files, folder: Path) -> Path:
    """Write a run's own files, and no others, into `folder`."""
    boards = {name: Path(_BOARD, Path(name).name) for name in files if name.startswith(_BOARD)}
    for name, path in ({name: Path(name) for name in RUN_FILES if name in files} | boards).items():
        with replacing(folder / path) as temporary:
            temporary.write_bytes(files[name])
    return folder
