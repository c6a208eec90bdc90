"""Each command measures one section of docs/results.md, prints it, and rewrites it there."""

import tyro

from benchmarks.ablations import ablations
from benchmarks.chapter import chapter
from benchmarks.commands import commands, start
from benchmarks.experiment import experiment
from benchmarks.larger import held_out, mujoco
from benchmarks.loops import loops
from benchmarks.parallel import parallel
from benchmarks.peers import peers
from benchmarks.perception import perception
from benchmarks.release import release
from benchmarks.samples import samples
from benchmarks.scores import record, scores
from benchmarks.tables import tables

sections = [
    chapter,
    scores,
    tables,
    samples,
    ablations,
    mujoco,
    held_out,
    record,
    perception,
    peers,
    parallel,
    experiment,
    loops,
    commands,
    start,
    release,
]
tyro.extras.subcommand_cli_from_dict(
    {f.__name__.replace("_", "-"): f for f in sections},
    prog="python -m benchmarks",
    description=__doc__,
)
