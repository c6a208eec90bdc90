"""Names in figures. Matplotlib draws a box for each character that its font lacks."""

from contextlib import suppress
from itertools import groupby

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """The font families that draw `text` between them, and the characters that none can draw."""
    families = list(rcParams["font.family"])
    missing = _lacking(font_manager.findfont(font_manager.FontProperties()), set(text) - {"\n"})
    for font in font_manager.fontManager.ttflist:
        if not missing:
            break
        # Matplotlib's font of last resort has every character, but only as a box.
        if (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name:
            with suppress(OSError, RuntimeError):  # the list outlives fonts that are removed
                if (fewer := _lacking(font.fname, missing)) != missing:
                    families.append(font.name)
                    missing = fewer
    return families, missing


def without(text: str, missing: set[str]) -> str:
    """`text`, with an ellipsis for each stretch of `missing` characters."""
    stretches = groupby(text, missing.__contains__)
    return "".join("…" if lacks else "".join(stretch) for lacks, stretch in stretches)


def _lacking(file: str, characters: set[str]) -> set[str]:
    font = FT2Font(file)
    return {character for character in characters if not font.get_char_index(ord(character))}
