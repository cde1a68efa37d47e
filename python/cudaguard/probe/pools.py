"""Questions about stream-ordered pools."""

import contextlib

from cudaguard.probe.driver import (
    MiB,
    busy,
    call,
    get,
    get_last,
    meter,
    new_stream,
    poll,
    properties,
    start,
    words,
)
from cudaguard.probe.question import LIMIT, Answers, question

RELEASE_THRESHOLD, RESERVED, USED = 4, 5, 7


class Pool:
    """A new pool with a stream of its own. Sizes are in MiB."""

    def __init__(self, keeps_idle_memory: bool = True) -> None:
        self.handle = get("cuMemPoolCreate", properties())
        self.stream = new_stream()
        if keeps_idle_memory:
            call("cuMemPoolSetAttribute", self.handle, RELEASE_THRESHOLD, words(1 << 62))

    def take(self, size: int, stream: int | None = None) -> int:
        return get("cuMemAllocFromPoolAsync", size * MiB, self.handle, stream or self.stream)

    def free(self, address: int) -> None:
        call("cuMemFreeAsync", address, self.stream)

    def wait(self) -> None:
        call("cuStreamSynchronize", self.stream)

    def size(self, attribute: int = RESERVED) -> int:
        return get_last("cuMemPoolGetAttribute", self.handle, attribute) // MiB

    def trimmed(self) -> int:
        call("cuMemPoolTrimTo", self.handle, 0)
        return self.size()


@question(LIMIT, reserved_after_1=32, reserved_after_100_more=160, used=133, taken_of_the_card=160)
def pool_steps() -> Answers:
    """A pool grows in steps of 32 MiB, and what it says it reserves is what the card loses."""
    start()
    pool, answers = Pool(), {}
    taken = meter()
    for name, size in [("1", 1), ("31_more", 31), ("1_more", 1), ("100_more", 100)]:
        pool.take(size)
        answers[f"reserved_after_{name}"] = pool.size()
    return answers | {"used": pool.size(USED), "taken_of_the_card": taken()}


@question(LIMIT, used_while_the_free_is_queued=0, after_an_event_synchronisation=0)
def pool_trims() -> Answers:
    """A trim gives back freed memory once the host has synchronised with the free."""
    start()
    answers = {}
    pool = Pool()
    address = pool.take(64)
    with busy(pool.stream):
        pool.free(address)
        answers["used_while_the_free_is_queued"] = pool.size(USED)
        answers["while_the_free_is_queued"] = pool.trimmed()
    pool.wait()
    answers["after_a_synchronisation"] = pool.trimmed()

    pool.free(pool.take(64))
    answers["freed_on_an_idle_stream"] = pool.trimmed()
    poll("cuStreamQuery", pool.stream)
    answers["after_a_stream_query"] = pool.trimmed()
    pool.wait()

    pool.free(pool.take(64))
    event = get("cuEventCreate", 2)
    call("cuEventRecord", event, pool.stream)
    poll("cuEventQuery", event)
    answers["after_an_event_query"] = pool.trimmed()
    call("cuEventSynchronize", event)
    answers["after_an_event_synchronisation"] = pool.trimmed()
    pool.wait()

    pool.free(pool.take(64))
    call("cuStreamSynchronize", new_stream())
    answers["after_waiting_for_another_stream"] = pool.trimmed()
    pool.wait()

    call("cuMemFree_v2", pool.take(64))
    answers["after_cuMemFree"] = pool.trimmed()
    return answers


@question(LIMIT, after_a_query=64, destroyed_after_the_last_free_is_seen=0)
def pool_release() -> Answers:
    """A pool with no release threshold shrinks at a synchronisation, and at no query."""
    start()
    pool = Pool(keeps_idle_memory=False)
    pool.free(pool.take(64))
    answers = {"after_the_free": pool.size()}
    poll("cuStreamQuery", pool.stream)
    answers["after_a_query"] = pool.size()
    pool.wait()
    answers["after_a_synchronisation"] = pool.size()
    call("cuMemFree_v2", pool.take(64))
    answers["after_cuMemFree"] = pool.size()
    pool.free(pool.take(64))
    call("cuStreamSynchronize", new_stream())
    answers["after_waiting_for_another_stream"] = pool.size()
    pool.wait()

    taken = meter()
    kept, freed = pool.take(32), pool.take(64)
    call("cuMemPoolDestroy", pool.handle)
    pool.free(freed)
    pool.wait()
    answers["destroyed_with_32_of_96_in_use"] = taken()
    pool.free(kept)
    answers["destroyed_after_the_last_free"] = taken()
    pool.wait()
    return answers | {"destroyed_after_the_last_free_is_seen": taken()}


@question(LIMIT, same_stream_queued=64)
def pool_reuse() -> Answers:
    """A queued free serves the next request on its own stream."""
    start()
    answers = {}
    for name, size, on_another in [
        ("same_stream", 64, False),
        ("another_stream", 64, True),
        ("larger", 96, False),
    ]:
        for state in ("queued", "finished"):
            pool = Pool()
            address, stream = pool.take(64), new_stream() if on_another else pool.stream
            with busy(pool.stream) if state == "queued" else contextlib.nullcontext():
                pool.free(address)
                if state == "finished":
                    poll("cuStreamQuery", pool.stream)
                pool.take(size, stream)
                answers[f"{name}_{state}"] = pool.size()
    return answers


@question("audits of " + LIMIT, trimmed_with_holes_of_16=128, trimmed_with_holes_of_32=64)
def pool_fragments() -> Answers:
    """A trimmed pool keeps just the steps of 32 MiB that its allocations touch."""
    start()
    answers: Answers = {"kept_beyond_the_aligned_steps": []}
    for size, count in [(2, 64), (16, 8), (32, 4), (40, 5)]:
        pool = Pool()
        addresses = [pool.take(size) for _ in range(count)]
        for address in addresses[::2]:
            pool.free(address)
        pool.wait()
        address = pool.take(64)
        answers[f"reserved_for_64_beside_holes_of_{size}"] = pool.size()
        pool.free(address)
        pool.wait()
        touched = {(at // MiB + mib) // 32 for at in addresses[1::2] for mib in range(size)}
        kept = answers[f"trimmed_with_holes_of_{size}"] = pool.trimmed()
        answers["kept_beyond_the_aligned_steps"].append(kept - 32 * len(touched))
    return answers
