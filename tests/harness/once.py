"""Does a job once in a run of pytest, however many workers ask for its result."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path

DIRECTORY = "TEST_RUN_DIRECTORY"


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        directory = os.environ[DIRECTORY] = tempfile.mkdtemp(prefix="weft-test.")
        config.add_cleanup(lambda: shutil.rmtree(directory))


def once(key, job):
    """The result must suit JSON. A worker that comes while another does the job waits for it."""
    name = hashlib.sha256(repr(key).encode()).hexdigest()
    with Path(os.environ[DIRECTORY], name).open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not os.fstat(file.fileno()).st_size:
            file.write(json.dumps(job()))
        file.seek(0)
        return json.load(file)
