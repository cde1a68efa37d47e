"""What every test script starts with."""

import json
import os
import sys
import threading

__all__ = ["GiB", "MiB", "in_child", "in_thread", "os", "show", "sys", "threading"]

MiB = 1 << 20
GiB = 1 << 30


def show(value):
    """Hands a value to the test."""
    print(json.dumps(value), flush=True)


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def in_child(function):
    """What the function returns in a forked child, or the name of what it raises."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            result = function()
        except Exception as error:
            result = type(error).__name__
        os.write(writer, json.dumps(result).encode())
        os._exit(0)
    os.close(writer)
    os.wait()
    return json.loads(os.read(reader, 65536))
