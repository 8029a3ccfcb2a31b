"""Print the CPU time, since Python started, of the library's import, open and first trigger."""

import sys
import time

from oncegate import Gate

print(time.process_time())
with Gate.open(sys.argv[1]) as gate:
    print(time.process_time())
    gate.trigger("parked")
    print(time.process_time())
