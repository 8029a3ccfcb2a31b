"""The program that matches patterns: one line of JSON in, one line of JSON out."""

import json
import re
import signal
import sys


def _out_of_time(number: int, frame: object) -> None:
    raise TimeoutError  # `re` looks for signals as it works.


def _match(pairs: list[list[str]], seconds: float) -> list[bool]:
    compiled = [(re.compile(pattern), text) for pattern, text in pairs]
    found = []
    try:
        # The timer counts CPU time, so that a busy machine does not cause a valid value's refusal.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        for pattern, text in compiled:
            found.append(pattern.fullmatch(text) is not None)
        signal.setitimer(signal.ITIMER_PROF, 0)
    except TimeoutError:
        pass
    return found


if __name__ == "__main__":
    signal.signal(signal.SIGPROF, _out_of_time)
    for line in sys.stdin:
        print(json.dumps(_match(json.loads(line), float(sys.argv[1]))), flush=True)
