"""Choosing an engine: local processes, or a Dask cluster."""

from contextlib import AbstractContextManager, closing
from typing import Annotated, Any

from pydantic import Field

from agents.errors import InputError
from agents.settings import Checked
from pglab.parallel.engine import Engine

MAX_JOBS = 1024


class Place(Checked):
    """Where work runs. It is no part of a run's config, since it changes no result."""

    jobs: Annotated[int, Field(ge=1, le=MAX_JOBS)] = 1
    scheduler: Any = None  # an address, or a Dask client

    def start(self, tasks: int) -> AbstractContextManager[Engine]:
        """An engine for a `with` block, with no more processes than `tasks` can keep busy."""
        if self.scheduler is None:
            from pglab.parallel.local import LocalEngine

            return closing(LocalEngine(min(self.jobs, tasks)))
        if self.jobs > 1:
            raise InputError("give jobs or a scheduler, not both; a cluster has its own workers")
        from pglab.parallel.cluster import DaskEngine

        return closing(DaskEngine(self.scheduler))
