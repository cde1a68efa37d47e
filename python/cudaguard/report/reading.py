"""Reading the records of all logs into processes and sites. This loop is the command's hot path."""

import contextlib
import itertools
import struct
import time as clock
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from sys import intern
from typing import Any

from cudaguard.report import gauges, holders, records, states
from cudaguard.report.history import History
from cudaguard.report.labels import Selection
from cudaguard.report.processes import NOT_LOGGED, TALLY, TOTAL_NAMES, TOTALS, Fate, Pairs, Process
from cudaguard.report.progress import Progress
from cudaguard.report.records import MOST_SECONDS, Damage, Record, optional, seconds_in
from cudaguard.report.sources import Source

MOST_RANKS = 1 << 32


@dataclass
class Logs:
    since: float | None
    selection: Selection
    files: int
    time: float = field(default_factory=clock.time)
    """When the reading began."""
    pieces: list[Process] = field(default_factory=list)
    """Each is what one file holds of one process."""
    pairs: defaultdict[Hashable, Pairs] = field(default_factory=lambda: defaultdict(Pairs))
    """Apart for each user and section, as one id can be a different `train.py:3` in each."""
    damage: Damage = field(default_factory=Damage)


class _Open:
    """A piece whose file is being read."""

    __slots__ = ("devices", "history", "pairs", "piece", "totals")

    def __init__(self, record: Record, path: str, logs: Logs) -> None:
        host, pid, time = record["host"], record["pid"], record["time"]
        if type(host) is not str or type(pid) is not int:
            raise TypeError
        self.piece = piece = Process(intern(host), pid, path, time, time)
        self.history = History(logs.since or 0.0)
        self.totals: Record | None = None
        self.devices: dict[str, object] = {}
        if record["event"] == "start":
            _describe(piece, record)
            # Looked up before the rest of its log is read, so that an `end` cannot be missed.
            if states.is_gone(pid, optional(record, "pid_namespace", str)):
                piece.gone_by = logs.time
            if record.get("repeated") is not True and time >= self.history.due:
                self.history.add(time, {}, ())
        self.pairs = logs.pairs[logs.selection.kin(piece) if piece.has_start else None]
        piece.histories.append(self.history)
        piece.pairs.append(self.pairs)

    def continues_with(self, start: Record) -> bool:
        return self.piece.is_identified and self.piece.first_time == start.get("started")

    def note_finding(self, record: Record, identifier: str, since: float) -> bool:
        """Returns whether it stands for a call in the span of time that it was written in."""
        piece, is_first = self.piece, record.get("repeated") is not True
        self.pairs[identifier].note(record)
        if is_first:
            piece.first_calls.setdefault(identifier, record["time"])
        if record["kind"] in holders.KINDS:
            snapshot = piece.snapshots[identifier] = holders.snapshot(record)
            if is_first and snapshot.failed:
                self.history.add_failure(record["time"])
        return is_first or piece.first_time >= since

    def close(self, since: float) -> None:
        if self.totals is not None:
            self.piece.gauges, self.piece.gauges_time = (
                gauges.read(self.totals),
                self.totals["time"],
            )
            if self.totals["time"] >= since and self.totals["time"] not in self.history.times[-1:]:
                self.history.add(self.totals["time"], self.totals, self.piece.first_calls)
        self.history.savings.clear()


def _describe(piece: Process, start: Record) -> None:
    rank, program = optional(start, "rank", int), optional(start, "program", str)
    started, labels = seconds_in(start, "started"), optional(start, "labels", dict) or {}
    piece.has_start = True
    if started is not None and started <= piece.last_time + 1:
        piece.is_identified, piece.first_time = True, started
    piece.ppid = optional(start, "ppid", int)
    piece.rank = rank if rank is not None and 0 <= rank < MOST_RANKS else None
    piece.simulated = start.get("simulated") is True
    piece.simulated_times = start.get("simulated_times") is True
    piece.program = program and intern(program)
    piece.labels = {intern(name): intern(v) for name, v in labels.items() if type(v) is str}
    piece.interval = seconds_in(start, "interval_seconds")


def _check_finding(record: Record) -> None:
    kind, action, site = record["kind"], record["action"], record["site"]
    if type(kind) is not str or type(action) is not str or type(site) is not dict:
        raise TypeError


def _read_file(source: Source, logs: Logs, progress: Progress) -> None:
    running: dict[tuple[str, int], _Open] = {}
    since, pack_tally, zeros = logs.since or 0.0, TALLY.pack, itertools.repeat(0)
    for record in records.read(source, logs.damage, progress):
        # All that can fail comes first, so that a damaged record changes nothing.
        try:
            event = record["event"]
            if event == "count":
                identifier, wait = intern(record["id"]), record.get("wait_seconds") or 0.0
                saving: Any = record.get("saving_seconds")
                last = record.get("last_time") or 0.0
                if not (0.0 <= wait < MOST_SECONDS and 0.0 <= last < MOST_SECONDS):
                    raise ValueError
                if saving is None:
                    saving = NOT_LOGGED
                elif not 0.0 <= saving < MOST_SECONDS:
                    raise ValueError
                size, sampled = record.get("bytes") or 0, record.get("estimated")
                packed = pack_tally(record["count"], size, wait, saving, last, sampled, True)
            elif event == "finding":
                _check_finding(record)
                identifier = intern(record["id"])
                size = record.get("bytes") or 0
                packed = pack_tally(1, size, 0.0, NOT_LOGGED, 0.0, False, False)
            elif event == "totals" or event == "end":
                packed = TOTALS.pack(*map(record.get, TOTAL_NAMES, zeros))
            elif event != "start":
                continue
            time, key = record["time"], (record["host"], record["pid"])
            if not 0.0 <= time < MOST_SECONDS:
                raise ValueError
            opened = running.get(key)
            if opened is None or (event == "start" and not opened.continues_with(record)):
                earlier, opened = opened, _Open(record, source.path, logs)
                running[key] = opened
                logs.pieces.append(opened.piece)
                if earlier:
                    earlier.close(since)
        except (KeyError, TypeError, ValueError, struct.error):
            logs.damage.lines[source.path] += 1
            continue

        piece = opened.piece
        if time > piece.last_time:
            piece.last_time = time
        counts = piece.after if time >= since else piece.before
        if event == "count":
            counts.tallies[identifier] = packed
            if saving > 0:
                opened.history.savings[identifier] = saving
            if identifier in piece.snapshots and piece.snapshots[identifier].failed:
                opened.history.add_failure(last or time)
            if (devices := record.get("devices")) != opened.devices.get(identifier):
                opened.devices[identifier] = devices
                opened.pairs[identifier].note_devices(devices)
        elif event == "finding":
            if opened.note_finding(record, identifier, since):
                counts.tallies.setdefault(identifier, packed)
        elif event != "start":
            counts.totals, opened.totals = packed, record
            if time >= opened.history.due:
                opened.history.add(time, record, piece.first_calls)
            if event == "end":
                piece.fate = Fate.ENDED
                running.pop(key).close(since)
    for opened in running.values():
        opened.close(since)


def read(sources: Sequence[Source], since: float | None, selection: Selection) -> Logs:
    logs = Logs(since, selection, len(sources))
    with contextlib.closing(Progress(sources)) as progress:
        for source in sources:
            pieces = len(logs.pieces)
            _read_file(source, logs, progress)
            is_damaged = source.path in logs.damage.lines
            is_broken = source.path in logs.damage.broken_archives[-1:]
            if len(logs.pieces) == pieces and is_damaged and not is_broken:
                logs.damage.not_logs.append(source.path)
    logs.files -= len(logs.damage.missing)
    return logs
