import subprocess
import sys

PROGRAM = """
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import Optional

from msgspec import defstruct

from oncegate.adapters.sql import codec

def read(kind, text):
    together.wait()
    return codec.decode(kind, text)

sys.setswitchinterval(1e-6)
together = Barrier(4)
stored = codec.encode({name: {"x": 1} for name in "abcdefgh"})
with ThreadPoolExecutor(4) as threads:
    for _ in range(1000):
        fields = [(name, Optional[defstruct(name, [("x", int)])]) for name in "abcdefgh"]
        values = threads.map(read, [defstruct("New", fields)] * 4, [stored] * 4)
        assert set(map(codec.encode, values)) == {stored}
"""


def test_threads_that_decode_a_type_for_the_first_time_at_once_do_not_crash_the_process():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
