import threading
from concurrent.futures import ThreadPoolExecutor

from oncegate.domain.errors import OncegateError


def at_once(*calls):
    """Let the calls go from one barrier. Returns the result or the refusal of each."""
    barrier = threading.Barrier(len(calls))

    def run(call):
        barrier.wait()
        try:
            return call()
        except OncegateError as refusal:
            return refusal

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(run, calls))
