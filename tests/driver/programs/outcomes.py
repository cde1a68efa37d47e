"""What every test script starts with."""

import json
import os
import sys
import threading

__all__ = ["GiB", "MiB", "in_thread", "os", "show", "sys", "threading"]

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
