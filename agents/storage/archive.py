"""The file that holds an agent: a zip of `header.json` and `.npy` arrays, with no pickle."""

import io
import json
import os
import time
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from agents.errors import InputError, require_memory
from agents.experience.spaces import Array

FORMAT = 2
PARTIAL = ".partial"

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yields a temporary path that replaces `path` once it is whole and on the disk."""
    path = Path(path)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}{PARTIAL}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        # Windows refuses while another program, such as a virus scanner, has either file open.
        for pause in 0.01, 0.03, 0.1, 0.3, 1, 1, 2, 2, 4:
            with suppress(PermissionError):
                temporary.replace(path)
                return
            time.sleep(pause)
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if temporary.exists():
            temporary.unlink()


def require_format(found: Any, newest: int, path: StrPath) -> None:
    if type(found) is not int or found < 1:
        raise InputError(f"{path} has no valid format version")
    if found > newest:
        raise InputError(
            f"{path} has format {found}, and this version reads up to {newest}; upgrade pglab"
        )


def write(path: StrPath, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr("header.json", json.dumps({"format": FORMAT, **header}, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Turns whatever a damaged or foreign file causes into one error that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else f"{error!s:.120}"
        raise InputError(f"{path} is damaged, or is not a saved agent: {cause}") from None


def _header(archive: zipfile.ZipFile) -> dict[str, Any]:
    require_memory(2 * sum(item.file_size for item in archive.infolist()), "its contents")
    header: dict[str, Any] = json.loads(archive.read("header.json"))
    require_format(header.get("format"), FORMAT, str(archive.filename))
    return header


def read_header(path: StrPath) -> dict[str, Any]:
    with reading(path), zipfile.ZipFile(path) as archive:
        return _header(archive)


def read(path: StrPath) -> tuple[dict[str, Any], dict[str, Array]]:
    with reading(path), zipfile.ZipFile(path) as archive:
        header = _header(archive)
        # Reading each member whole makes the zip verify its checksum.
        return header, {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
            if name != "header.json"
        }
