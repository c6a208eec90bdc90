"""Writing frames to a GIF or an MP4."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from agents.experience.spaces import Array
from agents.storage.archive import replacing


@contextmanager
def recording(path: Path, fps: float) -> Iterator[Callable[[Array], None]]:
    """Yields a function that adds an RGB frame. Each is encoded as it comes, so none are kept."""
    import av

    gif = path.suffix.lower() == ".gif"
    with (
        replacing(path) as temporary,
        av.open(temporary.absolute(), "w") as container,
    ):
        # Viewers slow a GIF down to 10 frames a second if it asks for more than 50.
        rate = max(1, round(min(fps, 50) if gif else fps))
        stream: Any = container.add_stream("gif" if gif else "libx264", rate=rate)
        codec = stream.codec_context
        codec.pix_fmt = "pal8" if gif else "yuv420p"

        def add(pixels: Array) -> None:
            pixels = pixels if gif else _with_even_sides(pixels)
            if not codec.is_open:
                codec.height, codec.width = pixels.shape[:2]
            form: Any = (_with_palette(pixels), "pal8") if gif else (pixels, "rgb24")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(*form)))

        yield add
        container.mux(stream.encode())


def _with_even_sides(pixels: Array) -> Array:
    """H.264 takes no odd size, so the last row or column is repeated."""
    height, width = pixels.shape[:2]
    return np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")


def _with_palette(pixels: Array) -> tuple[Array, Array]:
    """A frame as indices into its own 256 colours, each as (alpha, red, green, blue)."""
    from PIL import Image

    image = Image.fromarray(pixels).quantize(method=Image.Quantize.FASTOCTREE)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    palette = np.full((256, 4), 255, np.uint8)
    palette[: len(colours), 1:] = colours
    return np.asarray(image), palette
