import time

PATIENCE = 60


def wait_for(probe):
    """Returns the probe's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result
