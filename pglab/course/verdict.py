"""What every check returns."""

from dataclasses import dataclass
from traceback import extract_tb
from typing import Any, Literal


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["correct", "not attempted", "not yet"]
    advice: str = ""

    def __repr__(self) -> str:
        return f"{self.outcome.capitalize()}. {self.advice}".strip()


def describe(error: BaseException, *functions: Any) -> str:
    """An error, with the last line that it passed through in any of the reader's `functions`."""
    codes = [function.__code__ for function in functions if hasattr(function, "__code__")]
    places = {(code.co_filename, code.co_name) for code in codes}
    lines = [f.line for f in extract_tb(error.__traceback__) if (f.filename, f.name) in places]
    where = f", at `{lines[-1]}`" if lines and lines[-1] else ""
    return f"raised {type(error).__name__}{where}: {error!s:.300}"
