"""Reading the records of all logs into processes and sites. This loop is the command's hot path."""

import contextlib
import itertools
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from sys import intern

from cudaguard.report import records
from cudaguard.report.processes import NOT_LOGGED, TALLY, TOTAL_NAMES, TOTALS, Fate, Process
from cudaguard.report.progress import Progress
from cudaguard.report.records import Damage, Record
from cudaguard.report.sites import Site, optional
from cudaguard.report.sources import Source

# Bounds that also keep NaN and infinity out.
MOST_SECONDS = 1e11
MOST_RANKS = 1 << 32


@dataclass
class Logs:
    since: float | None
    files: int
    pieces: list[Process] = field(default_factory=list)
    """Each is what one file holds of one process."""
    pairs: dict[str, Site] = field(default_factory=dict)
    damage: Damage = field(default_factory=Damage)

    def pair(self, identifier: str) -> Site:
        return self.pairs.get(identifier) or self.pairs.setdefault(identifier, Site(identifier))


def _open_piece(record: Record, path: str) -> Process:
    host, pid, time = record["host"], record["pid"], record["time"]
    if type(host) is not str or type(pid) is not int:
        raise TypeError
    piece = Process(intern(host), pid, path, time, time)
    if record["event"] == "start":
        rank, program = optional(record, "rank", int), optional(record, "program", str)
        piece.has_start = True
        piece.ppid = optional(record, "ppid", int)
        piece.rank = rank if rank is not None and 0 <= rank < MOST_RANKS else None
        piece.simulated = record.get("simulated") is True
        piece.program = program and intern(program)
    return piece


def _check_finding(record: Record) -> None:
    if [type(record[name]) for name in ("kind", "action", "site")] != [str, str, dict]:
        raise TypeError


def _read_file(source: Source, logs: Logs, progress: Progress) -> None:
    running: dict[tuple[str, int], Process] = {}
    noted_devices: dict[str, object] = {}
    since, pack_tally, zeros = logs.since or 0.0, TALLY.pack, itertools.repeat(0)
    for record in records.read(source, logs.damage, progress):
        # All that can fail comes first, so that a damaged record changes nothing.
        try:
            event = record["event"]
            if event == "count":
                identifier, wait = intern(record["id"]), record.get("wait_seconds") or 0.0
                saving, last = record.get("saving_seconds"), record.get("last_time") or 0.0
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
            piece = running.get(key)
            if piece is None or event == "start":
                piece = running[key] = _open_piece(record, source.path)
                logs.pieces.append(piece)
        except (KeyError, TypeError, ValueError, struct.error):
            logs.damage.lines[source.path] += 1
            continue

        if time > piece.last_time:
            piece.last_time = time
        counts = piece.after if time >= since else piece.before
        if event == "count":
            counts.tallies[identifier] = packed
            if (devices := record.get("devices")) and devices != noted_devices.get(identifier):
                noted_devices[identifier] = devices
                logs.pair(identifier).note_devices(devices)
        elif event == "finding":
            counts.tallies.setdefault(identifier, packed)
            piece.first_calls.setdefault(identifier, time)
            logs.pair(identifier).note(record)
        elif event != "start":
            counts.totals = packed
            piece.peak_bytes = max(piece.peak_bytes, optional(record, "peak_bytes", int) or 0)
            if event == "end":
                piece.fate = Fate.ENDED
                del running[key]


def read(sources: Sequence[Source], since: float | None) -> Logs:
    logs = Logs(since, len(sources))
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
