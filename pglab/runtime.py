"""Process-wide settings. The commands apply them; importing the library never does."""

import atexit
import errno
import gc
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from agents import threads
from agents.errors import DivergedError, InputError
from agents.memory_limits import ADDRESS_SPACE, DATA, own_limits, shared_limits
from agents.xla import cache
from pglab.quiet_import import quieten_tensorflow

# XLA turns a loop that touches fewer bytes than this into one kernel. Its default, 1 kB, leaves
# even the chapter's networks paying the runtime for each operation. Much more than this would
# take in larger batches too, whose matrix products are slower inside such a kernel.
_ONE_KERNEL = "xla_cpu_small_while_loop_byte_threshold"
_ONE_KERNEL_BYTES = 200_000
_VECTOR_WIDTH = "xla_cpu_prefer_vector_width"

# The least that TensorFlow takes to load and compile, as each kind of limit counts it. With less
# it aborts the process, or hangs. `ulimit` also counts memory that is reserved and never used.
_TENSORFLOW_RESERVES = {ADDRESS_SPACE: 3200 * 2**20, DATA: 750 * 2**20}
_TENSORFLOW_USES = 350 * 2**20

_gpus_hidden_here = False


def configure(gpu: bool = False) -> None:
    """Set TensorFlow up for small networks: quiet, on one CPU thread, with loops as one kernel.

    Compiled programs are kept in the user's cache folder, so that later runs start sooner.
    If the first agent sees images or has wide layers, it gets more threads.

    Call it before TensorFlow is imported. Environment variables that are already set win, except
    KERAS_BACKEND: the agents run on no other backend. With `gpu`, it is an error to have none.
    """
    global _gpus_hidden_here
    _tune()
    if gpu:
        if _gpus_hidden_here and os.environ.get("CUDA_VISIBLE_DEVICES") == "-1":
            del os.environ["CUDA_VISIBLE_DEVICES"]
        _require_gpu()
    elif "CUDA_VISIBLE_DEVICES" not in os.environ:
        os.environ["CUDA_VISIBLE_DEVICES"], _gpus_hidden_here = "-1", True


def configure_like(variables: Mapping[str, str | None]) -> None:
    """Set a worker up quietly, with the `numerics` of the process that it works for."""
    _tune()  # and no more, since whoever started the worker has chosen its devices
    threads.keep()
    for name, value in variables.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})


def numerics() -> dict[str, str | None]:
    """This process's `NUMERICS`, in a form that means the same on another machine."""
    variables = {name: os.environ.get(name) for name in threads.NUMERICS}
    return variables | {"XLA_FLAGS": _xla_flags() or None}


def _tune() -> None:
    if "tensorflow" not in sys.modules:
        _require_room_for_tensorflow()
    defaults = {
        "TF_CPP_MIN_LOG_LEVEL": "3",  # errors still arrive, as Python exceptions
        "TF_ENABLE_ONEDNN_OPTS": "1",  # for convolutions. What XLA compiles does not use it.
        "TF_NUM_INTEROP_THREADS": "1",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    }
    if not has_screen():
        defaults["SDL_VIDEODRIVER"] = "dummy"  # or pygame complains as it looks for one
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    threads.start_with_one()
    quieten_tensorflow()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ["XLA_FLAGS"] = _with_our_flags(_xla_flags())
    cache.turn_on()
    # Importing TensorFlow makes a million lasting objects, which the collector would scan again
    # and again, and once more at exit.
    gc.set_threshold(100_000)
    atexit.unregister(gc.freeze)  # from an earlier call
    atexit.register(gc.freeze)


def _xla_flags() -> str:
    """The flags in XLA_FLAGS. As XLA reads it, a value that starts with no dash names a file."""
    value = os.environ.get("XLA_FLAGS", "").strip()
    if not value or value.startswith("-"):
        return value
    try:
        flags = Path(value).read_text("utf-8", "replace").strip()
    except OSError as error:
        raise InputError(
            f"XLA_FLAGS should hold --flags or name a file of them; {value!r:.80}: {error.strerror}"
        ) from None
    if flags and not flags.startswith("-"):
        raise InputError(f"XLA_FLAGS names {value}, which should hold only --flags")
    return flags


def _with_our_flags(flags: str) -> str:
    if _ONE_KERNEL not in flags:
        # It goes in a list that XLA takes only once, so it joins the user's if there is one.
        option = f"{_ONE_KERNEL}={_ONE_KERNEL_BYTES}"
        flags, joined = re.subn(r"(--xla_backend_extra_options=['\"]?)", rf"\1{option},", flags)
        flags += "" if joined else f" --xla_backend_extra_options={option}"
    if _VECTOR_WIDTH not in flags:
        flags += f" --{_VECTOR_WIDTH}=512"
    return flags.strip()


def _require_room_for_tensorflow() -> None:
    for limit in shared_limits() + own_limits():
        needed = _TENSORFLOW_RESERVES.get(limit.name, _TENSORFLOW_USES)
        if needed > limit.free:
            raise InputError(limit.refusal(needed, "TensorFlow alone"))


def _require_gpu() -> None:
    import tensorflow as tf

    if not tf.config.list_physical_devices("GPU"):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        hint = (
            "with an NVIDIA card on Linux, run: pip install 'tensorflow[and-cuda]'"
            if visible is None
            else f"CUDA_VISIBLE_DEVICES is {visible!r}"
        )
        raise InputError(f"a GPU was asked for, but TensorFlow finds none; {hint}")


def has_screen() -> bool:
    return sys.platform != "linux" or bool(os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY"))


@contextmanager
def short_errors() -> Iterator[None]:
    """End a command with one line for a fault that the user can mend. Bugs keep their traceback."""
    try:
        yield
    except (InputError, DivergedError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
    except KeyboardInterrupt as interruption:
        print(str(interruption) or "interrupted", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if _is_out_of_memory(error):
            sys.exit("error: out of memory; use fewer environments, or smaller networks or batches")
        if not isinstance(error, OSError):
            raise
        where = f"{error.filename}: " if error.filename else ""
        notes = getattr(error, "__notes__", []) if isinstance(error, ChildProcessError) else []
        sys.exit("; ".join([f"error: {where}{error.strerror or error}", *notes]))


def _is_out_of_memory(error: Exception) -> bool:
    return (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        # TensorFlow's is known by its name, since importing it takes time and yet more memory.
        or type(error).__name__ == "ResourceExhaustedError"
    )
