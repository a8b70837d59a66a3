"""llama-server with the plugin, on loopback."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import logits


@contextmanager
def server(log, *options, **variables):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [
        *logits.llama_command(),
        "llama-server",
        "--port",
        str(port),
        "--offline",
        *options,
    ]
    with (
        log.open("w") as file,
        subprocess.Popen(
            command, stdout=file, stderr=file, env=os.environ | variables
        ) as process,
    ):
        try:
            while "listening on" not in log.read_text(errors="replace"):
                assert process.poll() is None, log.read_text(errors="replace")[-4000:]
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        except OSError:
            print(log.read_text(errors="replace")[-4000:])
            raise
        finally:
            process.terminate()


def post(address, body):
    request = urllib.request.Request(address, json.dumps(body).encode())
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        request
    ) as reply:
        return json.load(reply)
