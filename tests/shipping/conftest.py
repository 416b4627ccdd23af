import re
import subprocess
from contextlib import ExitStack

import pytest


@pytest.fixture
def launch(tmp_path):
    """launch(command, **Popen's options) gives a server's process, its port and its console's URL."""
    with ExitStack() as stack:

        def launched(command, **options):
            log_path = tmp_path / "server.log"
            with log_path.open("a") as log:
                process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, **options)
                stack.enter_context(process)
                stack.callback(process.kill)
                greeting = ""
                for line in process.stdout:
                    log.write(line)
                    greeting += line
                    if found := re.search(r"Console: (\S+)\n.* -p (\d+)", greeting):
                        return process, int(found[2]), found[1]
            raise AssertionError(f"the server did not start: {log_path.read_text()}")

        yield launched
