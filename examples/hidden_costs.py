"""An ordinary Numba program with three habits that cost more than they seem to."""

import numpy as np
from numba import cuda


def probe() -> None:
    """Asks for a context on every GPU, as libraries do to see what is there."""
    for gpu in cuda.gpus:
        gpu.get_primary_context()


def peek() -> None:
    """Reads one element, which makes the host wait for the device."""
    losses = cuda.to_device(np.array([0.5, 0.25], dtype=np.float32))
    print("explicit copy:", losses.copy_to_host())
    print("last loss:", losses[1])


def hoard() -> None:
    """Takes more memory than it was given."""
    cuda.device_array(2 << 30, dtype=np.uint8)


if __name__ == "__main__":
    import sys

    for name in sys.argv[1:]:
        try:
            {"probe": probe, "peek": peek, "hoard": hoard}[name]()
        except Exception as error:
            print(f"the program caught {type(error).__name__}, and goes on")
