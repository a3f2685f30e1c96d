import subprocess
from contextlib import contextmanager

from waiting import PATIENCE


@contextmanager
def running(*command, **options):
    """Keeps a program running for the length of a block."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()
