"""How fast output is masked, and whether that takes more memory as the output grows."""

import base64
import random
import string
import time
import tracemalloc
from functools import partial

from oncegate.domain.runs.masking import Mask, MaskedStream
from oncegate.entrypoints.executor.output_buffer import OutputBuffer
from tests.tools.benchmarks.bench import Row

GOAL = 100
"""MB a second of CPU time."""
READ = 1 << 16


def measure(bench):
    chance, reads = random.Random(1), bench.scaled(2000)
    passwords = [base64.b64encode(chance.randbytes(size)) for size in range(9, 39, 3)]
    private_key = base64.encodebytes(chance.randbytes(2400))
    lines = (f"12:00:00 INFO copied /srv/shop/{chance.random()}.csv\n" for _ in range(READ // 40))
    log = "".join(lines).encode()[:READ]
    symbols = string.ascii_letters + string.punctuation + "äöü"
    awkward = ["".join(chance.choices(symbols, k=size)).encode() for size in range(8, 35, 3)]
    # The password lies across the end of each read and the start of the next.
    leaky = passwords[0][6:] + log[: READ - len(passwords[0])] + passwords[0][:6]
    for work, secrets in {
        "Masking one password": passwords[:1],
        "Masking ten passwords that are full of symbols": [passwords[0], *awkward],
        "Masking ten passwords and a private key": [*passwords, private_key],
    }.items():
        mask = Mask(secrets)
        [speeds] = bench.alternate(partial(_speed, mask, leaky, reads))
        yield Row(work, "the goal", speeds, [GOAL] * len(speeds), "MB/s", 1)
    few = max(reads // 50, 40)  # enough to fill the buffer
    peaks = [_peak(mask, leaky, count) for count in (10 * few, few)]
    yield Row("Memory for ten times the output", "once", peaks[:1], peaks[1:], "MB", 1.1, True)


def _speed(mask, data, reads):
    stream, buffer, started = MaskedStream(mask), OutputBuffer(), time.process_time()
    for _ in range(reads):
        buffer.write(stream.feed(data))
    return reads * len(data) / 1e6 / (time.process_time() - started)


def _peak(mask, data, reads):
    tracemalloc.start()
    try:
        _speed(mask, data, reads)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
