"""A short cut: what XLA has compiled is kept on disk, for the user's later processes.

XLA can do that itself, but it trusts its files, which hold native code, and never deletes one. So
it gets an empty folder of this process's own. A program is unpacked into that folder just before
its first run, from a zip file whose checksum must hold, and what XLA adds is packed up afterwards.
"""

import atexit
import hashlib
import os
import platform
import re
import shutil
import sys
import threading
import time
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import platformdirs

from agents.storage.archive import PARTIAL, replacing
from agents.threads import NUMERICS

VARIABLE = "PGLAB_CACHE"  # a folder, or "off"
MAX_BYTES = 256 * 2**20

_FLAG = "--tf_xla_persistent_cache_directory"
_OUR_FLAG = re.compile(rf""" ?{_FLAG}='[^']*pglab-in-use-\w+'""")
_ABANDONED = 24 * 3600  # seconds after which a killed process's leavings are deleted
_LOCK = threading.RLock()
_HAVE_RUN: set[str] = set()
_in_use: Path | None = None  # the folder that XLA has been given


def turn_on() -> None:
    """Before TensorFlow is imported. Where there is no safe place for it, there is no cache."""
    global _in_use
    if _in_use:
        return
    flags, chosen = _withdraw_flag(), os.environ.get(VARIABLE)  # a parent process's flag
    folder = Path(chosen or platformdirs.user_cache_path("pglab")).expanduser().absolute() / "xla"
    # The user's own flags win. Without a dash, they name a file of flags.
    is_theirs = _FLAG in flags or flags[:1] not in ("", "-")
    if chosen == "off" or is_theirs or "tensorflow" in sys.modules or "'" in str(folder):
        return
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        # XLA fails if it cannot write, so a disk that is nearly full is left alone.
        if _is_own(folder) and _room(folder) > 4 * MAX_BYTES:
            _in_use = folder / f"pglab-in-use-{uuid.uuid4().hex}"
            atexit.register(shutil.rmtree, _in_use, ignore_errors=True)
            os.environ["TF_XLA_FLAGS"] = f"{flags} {_FLAG}='{_in_use}'".strip()


@contextmanager
def first_run(program: str) -> Iterator[None]:
    """XLA compiles `program` within this block, unless it or the cache has it already."""
    if _in_use is None or program in _HAVE_RUN:
        yield
        return
    with _LOCK:
        kept = _in_use.with_name(f"{_digest(program)}.zip")
        unpacked = _unpack(kept, _in_use)
        try:
            yield
            _HAVE_RUN.add(program)
            _withdraw_flag()  # TensorFlow has read it by now, and other processes must not
            with suppress(OSError):
                if compiled := [f for f in _in_use.glob("*.pb") if f.name not in unpacked]:
                    _pack(compiled, kept)
                    _trim(kept.parent)
        finally:
            shutil.rmtree(_in_use, ignore_errors=True)  # XLA makes it again when it needs it


def _withdraw_flag() -> str:
    flags = _OUR_FLAG.sub("", os.environ.pop("TF_XLA_FLAGS", "")).strip()
    os.environ.update({"TF_XLA_FLAGS": flags} if flags else {})
    return flags


def _room(folder: Path) -> int:
    """The bytes that a new file may take, on this disk and under `ulimit`."""
    free = shutil.disk_usage(folder).free
    if sys.platform == "win32":
        return free
    import resource

    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    return free if limit == resource.RLIM_INFINITY else min(free, limit)


def _is_own(folder: Path) -> bool:
    """Whether this user can write there, and no other: whoever can may run code in this process."""
    status = folder.stat()
    is_private = os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
    return is_private and os.access(folder, os.W_OK)


def _digest(program: str) -> str:
    """XLA's own key is the program alone, but its code also depends on all of these."""
    flags = _OUR_FLAG.sub("", os.environ.get("TF_XLA_FLAGS", "")).strip()
    parts = program, _machine(), flags, [os.environ.get(name) for name in NUMERICS]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:40]


@cache
def _machine() -> tuple[str, ...]:
    # Machines with different processors may share a home folder.
    processor = platform.node()
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text("utf-8").partition("\n\n")[0]
        processor = str(re.findall(r"(?m)^(?:model|cpu family|flags|Features|CPU part).*", lines))
    return processor, platform.machine(), version("tensorflow")


def _unpack(kept: Path, folder: Path) -> set[str]:
    """The names of the files. A zip file that is missing or damaged has none."""
    try:
        with zipfile.ZipFile(kept) as archive:
            files = {Path(name).name: archive.read(name) for name in archive.namelist()}
        if _seal(files) != archive.comment:
            return set()
        folder.mkdir(0o700, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        kept.touch()  # as recently used
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
        shutil.rmtree(folder, ignore_errors=True)  # XLA would trust a file that was cut short
        return set()
    return set(files)


def _pack(compiled: list[Path], kept: Path) -> None:
    files = {file.name: file.read_bytes() for file in compiled}
    with replacing(kept) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content, zipfile.ZIP_DEFLATED, compresslevel=1)
        archive.comment = _seal(files)


def _seal(files: dict[str, bytes]) -> bytes:
    digests = [(name, hashlib.sha256(content).digest()) for name, content in files.items()]
    return hashlib.sha256(repr(digests).encode()).hexdigest().encode()


def _trim(folder: Path) -> None:
    """Delete the programs that have gone unused for longest, until the rest fit."""
    total = 0
    found = [(path.stat(), path) for path in folder.iterdir()]
    for status, path in sorted(found, key=lambda pair: -pair[0].st_mtime):
        if path.name.startswith("pglab-in-use-"):
            if status.st_mtime < time.time() - _ABANDONED:
                shutil.rmtree(path, ignore_errors=True)
        elif re.fullmatch(rf"([0-9a-f]{{40}}|\.\w+{PARTIAL})\.zip", path.name):
            total += status.st_size
            if total > MAX_BYTES:
                path.unlink(missing_ok=True)
