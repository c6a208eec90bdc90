"""How much more memory can be had: on this machine, in a container, and under `ulimit`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

# Linux limits a container, a service or a SLURM job by putting it in a "control group".
MEMBERSHIP = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
# For versions 2 and 1, by what `MEMBERSHIP` calls them: the file that holds a group's limit, and
# the line of its statistics that counts its use, less the cached files that Linux can drop.
_GROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}

ADDRESS_SPACE, DATA = "`ulimit -v`", "`ulimit -d`"


class Limit(NamedTuple):
    name: str
    size: int
    used: int

    @property
    def free(self) -> int:
        return max(0, self.size - self.used)

    def refusal(self, needed: float, what: str) -> str:
        return (
            f"{what} would need about {_gigabytes(needed)} of memory, and {self.name} leaves "
            f"{_gigabytes(self.free)} of its {_gigabytes(self.size)}"
        )


def _gigabytes(size: float) -> str:
    amount = min(size, 1e300) / 2**30  # a whole number can be too large for a float
    return f"{amount:,.{0 if amount >= 1000 else 2 if amount >= 0.1 else 4}f} GB"


def tightest(limits: list[Limit]) -> Limit:
    return min(limits, key=lambda limit: limit.free)


def shared_limits() -> list[Limit]:
    """The limits on this process and its children together."""
    used = psutil.Process().memory_info().rss
    return [Limit("this machine", psutil.virtual_memory().total, used), *_group_limits()]


def own_limits() -> list[Limit]:
    """The limits that each process has to itself. Only Linux enforces them."""
    if sys.platform != "linux":
        return []
    process = psutil.Process()
    used = process.memory_info()
    limits = [
        Limit(ADDRESS_SPACE, process.rlimit(psutil.RLIMIT_AS)[0], used.vms),
        Limit(DATA, process.rlimit(psutil.RLIMIT_DATA)[0], used.data),
    ]
    return [limit for limit in limits if limit.size != psutil.RLIM_INFINITY]


def _group_limits() -> Iterator[Limit]:
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, kind, name = line.split(":", 2)
        if kind not in _GROUP_FILES:
            continue
        limit_file, use = _GROUP_FILES[kind]
        # Each enclosing group's limit holds too. A container may see only the top one, its own.
        group = PurePosixPath(name.lstrip("/"))
        for folder in (GROUPS / kind / part for part in [group, *group.parents]):
            with suppress(OSError, ValueError, KeyError):  # it is out of sight, or reads "max"
                size = int((folder / limit_file).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield Limit("the limit on this container or job", size, int(counts[use]))
