"""A QR code in a terminal."""

import sys
from itertools import zip_longest

_HALVES = " ▄▀█"
_BLACK_ON_WHITE, _RESET = "\x1b[30;107m", "\x1b[0m"


def print_qr(text: str) -> None:
    """Two rows to a line. It is dark on light in any theme, as not every scanner reads others."""
    import segno  # It is loaded late, because few commands need it.

    rows = list(segno.make_qr(text, error="m").matrix_iter())
    for upper, lower in zip_longest(rows[::2], rows[1::2], fillvalue=()):
        pairs = zip_longest(upper, lower, fillvalue=0)
        line = "".join(_HALVES[2 * top + bottom] for top, bottom in pairs)
        print(_BLACK_ON_WHITE + line + _RESET if sys.stdout.isatty() else line)
