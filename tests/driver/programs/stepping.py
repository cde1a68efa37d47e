"""Threads that run only when told to, from one edge of a simulated driver call to the next."""

import ctypes
import threading

from driver import cu, current, ok

_mine = threading.local()


@ctypes.CFUNCTYPE(None)
def _pause():
    if stepper := getattr(_mine, "stepper", None):
        stepper.pause()


cu.cudasim_pause_with(_pause)


class Stepper:
    """Runs `work` on a thread of its own, in the caller's context."""

    def __init__(self, work):
        self.done, self.result, self._steps_left = False, None, 0
        self._go, self._stopped = threading.Semaphore(0), threading.Semaphore(0)
        threading.Thread(target=self._run, args=(work, current()), daemon=True).start()
        self._stopped.acquire()

    def _run(self, work, context):
        try:
            ok(cu.cuCtxSetCurrent(ctypes.c_uint64(context)))
            self.pause()
            _mine.stepper = self
            self.result = work()
        finally:
            self.done = True
            self._stopped.release()

    def pause(self):
        self._steps_left -= 1
        if self._steps_left <= 0:
            self._stopped.release()
            self._go.acquire()

    def step(self, steps):
        """True if there is more to do."""
        if steps > 0 and not self.done:
            self._steps_left = steps
            self._go.release()
            self._stopped.acquire()
        return not self.done

    def finish(self):
        self.step(1 << 30)
        return self.result
