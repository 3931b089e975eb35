"""Waits for what another process does, with no assumption about how fast that is."""

import time


def wait_for(condition, what, seconds=90, interval=0.02):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(interval)
    return value
