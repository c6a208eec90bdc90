"""`check`: from a reader's function or class to the exercise that has its name."""

from typing import Any

from agents.errors import unknown
from pglab.course.assignments import ASSIGNMENTS
from pglab.course.exercises import EXERCISES
from pglab.course.verdict import Verdict

TASKS: dict[str, Any] = {**EXERCISES, **ASSIGNMENTS}


def check(answer: Any) -> Verdict:
    """Try a function or a class on the exercise or the assignment that has its name."""
    name = getattr(answer, "__name__", repr(answer))
    if name not in TASKS:
        raise unknown("exercise", name, TASKS)
    verdict: Verdict = TASKS[name].check(answer)
    return verdict
