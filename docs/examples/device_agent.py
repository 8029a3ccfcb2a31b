"""A device agent: claim an execution, do it, attach evidence, report.

It takes GATE_URL, and the DEVICE_ID and DEVICE_SECRET of a direct device, from the environment.
With --once it stops after one execution.
"""

import os
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import httpx2

HEARTBEAT = 5  # seconds, and well within the job's lease

gate = httpx2.Client(
    base_url=os.environ["GATE_URL"].rstrip("/") + "/api/v1/device",
    headers={
        "Authorization": f"Bearer {os.environ['DEVICE_SECRET']}",
        "X-Device-ID": os.environ["DEVICE_ID"],
    },
    timeout=60,
)


class LeaseLost(Exception):
    """The attempt is no longer this device's."""


def work(params: dict, stop: Event) -> bytes:
    """Your own work goes here. It should give up when *stop* is set."""
    stop.wait(params.get("seconds", 0))
    return f"Handled {params}\n".encode()


def post(path: str, **request) -> dict | None:
    """Every call of this door is safe to repeat, so a failed one is simply sent again."""
    while True:
        try:
            answer = gate.post(path, **request)
            if answer.status_code < 500:
                break
        except httpx2.TransportError as error:
            print(f"The gate cannot be reached: {error}", file=sys.stderr)
        time.sleep(2)
    if answer.status_code == 409:
        raise LeaseLost
    if not answer.is_success:
        sys.exit(answer.text)
    return None if answer.status_code == 204 else answer.json()["data"]


def run(claim: dict) -> None:
    path, attempt, stop = f"/executions/{claim['id']}", {"attempt": claim["attempt"]}, Event()
    with ThreadPoolExecutor() as threads:
        working = threads.submit(work, claim["params"], stop)
        try:
            while wait([working], HEARTBEAT).not_done:
                if post(f"{path}/heartbeat", json=attempt)["cancelled"]:
                    stop.set()
            cancelled = stop.is_set()
        finally:
            stop.set()
    if cancelled:
        result = {"status": "CANCELLED"}
    elif error := working.exception():
        result = {"status": "FAILED", "output": repr(error)[:2000]}
    else:
        post(f"{path}/evidence", files={"file": ("receipt.txt", working.result())})
        result = {"status": "SUCCESS", "output": "Done."}
    print(claim["id"], post(f"{path}/result", json=attempt | result)["status"], flush=True)


while True:
    try:
        # One key for one claim: if its answer is lost, the repeat gets the same execution.
        if claim := post("/claims?wait=30", headers={"Idempotency-Key": str(uuid.uuid4())}):
            run(claim)
            if "--once" in sys.argv:
                break
    except LeaseLost:
        print("A lease was lost.", file=sys.stderr)
