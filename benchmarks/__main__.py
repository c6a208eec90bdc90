"""Each command measures one section of docs/results.md, prints it, and rewrites it there."""

import tyro

from benchmarks.chapter import chapter
from benchmarks.commands import commands
from benchmarks.loops import loops
from benchmarks.peers import peers
from benchmarks.scores import record, scores

tyro.extras.subcommand_cli_from_dict(
    {f.__name__: f for f in (chapter, scores, record, peers, loops, commands)},
    prog="python -m benchmarks",
    description=__doc__,
)
