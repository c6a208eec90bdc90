"""With oneDNN on, TensorFlow announces it as it is imported, whatever the log level."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_ANNOUNCEMENTS = (b"oneDNN custom operations are on", b"before absl::InitializeLog()")


def quieten_tensorflow() -> None:
    """Drop those lines, whenever and wherever TensorFlow comes to be imported."""
    if "tensorflow" not in sys.modules and _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == "tensorflow" else None
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = _filtered()(spec.loader.exec_module)
        return spec  # type: ignore[no-any-return]


@contextmanager
def _filtered() -> Iterator[None]:
    """The lines come from C++, so it is the process's own error stream that is held back."""
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as errors:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(errors.fileno(), 2)
            held.seek(0)
            errors.writelines(line for line in held if not any(a in line for a in _ANNOUNCEMENTS))
