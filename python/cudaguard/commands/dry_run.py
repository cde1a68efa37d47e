"""Begins and ends the protection of the user's files in a simulated run.

simulator/dry_run/store.h describes the folder that the run's processes share.
"""

import atexit
import contextlib
import ctypes
import fcntl
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cudaguard._messages import CommandError
from cudaguard.commands import simulation

VARIABLE = "CUDASIM_DRY_RUN"
LIBRARY = "dry_run/libcudasim_dry_run.so"
REDIRECT = f"/standins/{simulation.REDIRECT}"
STATE_SIZE = 1 << 20
FIRST_RULE = 2
OWN_PREFIX = ".cudaguard-dry-run-"
KEPT, KEPT_PREFIX, TEMPORARY, WORKING, BESIDE, IN_PLACE = "kptwbi"

ALWAYS_TEMPORARY = ("/dev", "/proc", "/sys", "/tmp", "/var/tmp")
TEMPORARY_VARIABLES = ("TMPDIR", "TEMP", "TMP", "XDG_RUNTIME_DIR")
KEPT_VARIABLES = (*simulation.COMPILER_CACHES, "CUDASIM_RECORD")
DEFAULT_REPORTS = (".pytest_cache", "htmlcov", "coverage.xml", "coverage.json", "coverage.lcov")
REPORT_OPTIONS = {
    "--basetemp",
    "--cov-report",
    "--data-file",
    "--html",
    "--json-report-file",
    "--junit-xml",
    "--junitxml",
    "--log-file",
    "--report-log",
}

Rule = tuple[str, str]


def _kept_path(source: str, typed: str) -> str:
    if not typed:
        raise CommandError(f"{source} is empty; give it a file or a folder")
    path = os.path.realpath(os.path.expanduser(typed))
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        raise CommandError(f"{source}={typed} cannot be written, as there is no folder {folder}")
    if not os.access(path if os.path.lexists(path) else folder, os.W_OK):
        raise CommandError(f"{source}={typed} cannot be written")
    return path


def _inherited_files() -> Iterator[str]:
    """The standard streams, and any other file that the shell opened for the command."""
    for link in Path("/proc/self/fd").glob("*"):
        with contextlib.suppress(OSError):
            is_written = link.lstat().st_mode & stat.S_IWUSR
            if is_written and link.is_file() and os.get_inheritable(int(link.name)):
                yield os.readlink(link)


def _report_rules(arguments: Sequence[str], environment: dict[str, str]) -> Iterator[Rule]:
    words = [*environment.get("PYTEST_ADDOPTS", "").split(), *arguments]
    paths = list(DEFAULT_REPORTS)
    for word, following in zip(words, [*words[1:], ""], strict=True):
        option, equals, value = word.partition("=")
        if option in REPORT_OPTIONS:
            value = value if equals else following
            paths.append(value.partition(":")[2] if option == "--cov-report" else value)
    yield from ((KEPT, os.path.realpath(os.path.expanduser(path))) for path in paths if path)
    yield KEPT_PREFIX, os.path.realpath(environment.get("COVERAGE_FILE") or ".coverage")


def _read_state(store: Path) -> tuple[bool, list[Rule]]:
    """Whether the run is dry, and its rules."""
    state = (store / "state").read_bytes()
    rules = os.fsdecode(state[FIRST_RULE:].partition(b"\0\0")[0]).split("\0")
    return state[0] != 0, [(rule[0], rule[1:]) for rule in rules if rule]


def _add_rules(store: Path, rules: Iterable[Rule]) -> None:
    text = b"".join(os.fsencode(f"{letter}{path}\0") for letter, path in rules)
    with open(store / "state", "r+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        end = FIRST_RULE + sum(len(os.fsencode(path)) + 2 for _, path in _read_state(store)[1])
        # Readers take no lock, so the letter that makes the rules visible is written last.
        os.pwrite(file.fileno(), text[1:], end + 1)
        os.pwrite(file.fileno(), text[:1], end)


def _new_store(environment: dict[str, str]) -> Path:
    """/var/tmp comes before /tmp, which is often held in memory."""
    for place in filter(None, [environment.get("TMPDIR"), "/var/tmp", "/tmp", "/dev/shm"]):
        with contextlib.suppress(OSError):
            if os.path.samefile(place, "."):
                continue
            store = Path(tempfile.mkdtemp(prefix="cudaguard-dry-run-", dir=place)).resolve()
            (store / "owner").write_text(str(os.getpid()))
            with open(store / "state", "wb") as state:
                state.write(bytes(4096))
                state.truncate(STATE_SIZE)
            return store
    raise CommandError("there is no temporary folder for what a dry run writes; set TMPDIR to one")


def _folder_rules(environment: dict[str, str]) -> list[Rule]:
    """A later rule wins, so the innermost folder comes last, and at a tie the working folder."""
    named = filter(None, map(environment.get, TEMPORARY_VARIABLES))
    rules = [(TEMPORARY, os.path.realpath(path)) for path in [*ALWAYS_TEMPORARY, *named]]
    return sorted([*rules, (WORKING, os.getcwd())], key=lambda rule: len(rule[1]))


def _with_library(preloads: str) -> str:
    """It must come before the simulator's own stat, which passes no call on."""
    names = preloads.split(":")
    at = next(at for at, name in enumerate(names) if name.endswith(REDIRECT))
    library = f"{names[at].removesuffix(REDIRECT)}/{LIBRARY}"
    if not os.path.exists(library):
        raise CommandError(f"{library} is missing; install the package again")
    return preloads if library in names else ":".join([*names[:at], library, *names[at:]])


def begin(
    environment: dict[str, str], command: Sequence[str], keep: Sequence[str] = ()
) -> dict[str, str]:
    """Takes a simulated run's environment, and returns one in which the run can turn dry."""
    kept = [_kept_path("--simulate-keep", typed) for typed in keep]
    listed = filter(None, environment.get("CUDASIM_KEEP", "").split(":"))
    kept += [_kept_path("CUDASIM_KEEP", typed) for typed in listed]
    kept += [os.path.realpath(path) for path in map(environment.get, KEPT_VARIABLES) if path]
    rules = [(KEPT, path) for path in [*kept, *_inherited_files()]]
    words = [word for part in command for word in (part.split() if "pytest " in part else [part])]
    if {"pytest", "py.test", "coverage"} & set(map(os.path.basename, words)):
        rules += _report_rules(words, environment)

    outer = environment.get(VARIABLE)
    if outer and os.path.exists(f"{outer}/state"):
        _add_rules(Path(outer), rules)
        return environment
    lists = {"LD_PRELOAD", "CUDAGUARD_KEEP_LD_PRELOAD"} & environment.keys()
    result = environment | {name: _with_library(environment[name]) for name in lists}
    store = _new_store(environment)
    _add_rules(store, [*_folder_rules(environment), (KEPT, str(store)), *rules])
    if os.path.realpath(environment.get("TMPDIR") or "/tmp") == os.getcwd():
        (store / "tmp").mkdir()  # The working folder is protected, and sockets need a real one.
        result["TMPDIR"] = str(store / "tmp")
    return result | {VARIABLE: str(store)}


def join_as_pytest(arguments: Sequence[str], root: Path) -> None:
    """Lets this process write pytest's reports, and ends the run at exit if pytest began it."""
    environment = dict(os.environ)
    cache = (KEPT, os.path.realpath(root / ".pytest_cache"))
    with contextlib.suppress(KeyError, FileNotFoundError):
        _add_rules(Path(environment[VARIABLE]), [cache, *_report_rules(arguments, environment)])
        atexit.register(lambda: CommandError(*end(environment)).show())


def has_turned_dry(environment: dict[str, str]) -> bool:
    """Whether a process of the run has read an uncomputed value. Ask this before `end`."""
    with contextlib.suppress(KeyError, OSError):
        return _read_state(Path(environment[VARIABLE]))[0]
    return False


def _in_tree(store: Path, tree: str, path: str | Path) -> Path:
    return Path(f"{store}/{tree}{path}")


def _files_in(tree: Path) -> list[Path]:
    """Python's compiled modules are not worth a mention."""
    walk = os.walk(tree)
    return [Path(at, name) for at, _, names in walk if "__pycache__" not in at for name in names]


def _put_back(store: Path, path: str) -> None:
    """Restores a file that could not be taken away while it was open."""
    written, earlier = _in_tree(store, "files", path), _in_tree(store, "earlier", path)
    existed = earlier.exists()
    if not os.path.lexists(path) or not (existed or _in_tree(store, "created", path).exists()):
        return
    if not written.exists() or written.samefile(path):
        written.parent.mkdir(parents=True, exist_ok=True)
        written.unlink(missing_ok=True)
        shutil.copy2(path, written)
    if existed:
        shutil.copyfile(earlier, path)  # This keeps the file's owner and its other names.
        with contextlib.suppress(PermissionError):
            shutil.copystat(earlier, path)
        earlier.unlink()
    else:
        os.unlink(path)


def _collect(store: Path, beside: str) -> None:
    """Moves an open file that had to stay on its file system to where its link is in the store."""
    for link in _files_in(store / "files"):
        if link.is_symlink() and os.readlink(link) == beside:
            link.unlink()
            shutil.copy2(beside, link)
    Path(beside).unlink(missing_ok=True)


def _restore_removed(store: Path) -> None:
    """Puts back each file that the run removed before it was dry, as when it cleared its output."""
    for earlier in _files_in(store / "earlier"):
        path = Path(str(earlier).removeprefix(f"{store}/earlier"))
        with contextlib.suppress(OSError):  # The closing line then names the copy.
            if not os.path.lexists(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(earlier, path)


def _remove_emptied_folders(store: Path) -> None:
    """Removes each folder that the run made before it was dry, and filled only afterwards."""
    for at, _, names in os.walk(store / "created", topdown=False):
        folder = at.removeprefix(f"{store}/created")
        if OWN_PREFIX in names and _in_tree(store, "files", folder).is_dir():
            with contextlib.suppress(OSError):
                os.rmdir(folder)


def _is_in_use(store: Path) -> bool:
    """Whether a process of the run outlives it, as one that was started in the background does."""
    variable = os.fsencode(f"{VARIABLE}={store}\0")
    for pid in set(filter(str.isdigit, os.listdir("/proc"))) - {str(os.getpid())}:
        with contextlib.suppress(OSError):
            if variable in Path(f"/proc/{pid}/environ").read_bytes():
                return True
    return False


def _common_folder(files: list[Path]) -> str:
    return os.path.commonpath([file.parent for file in files])


def begin_dry(environment: dict[str, str], keep: Iterable[str]) -> dict[str, str]:
    """Begins a run that is dry from its start, and whose output nobody wants."""
    result = begin({name: value for name, value in environment.items() if name != VARIABLE}, ())
    store = Path(result[VARIABLE])
    _add_rules(store, [(KEPT, os.path.realpath(path)) for path in keep])
    with open(store / "state", "r+b") as state:
        state.write(b"1" * FIRST_RULE)
    return result


def discard(environment: dict[str, str]) -> None:
    shutil.rmtree(environment[VARIABLE], ignore_errors=True)


def _end(store: Path, was_killed: bool) -> Iterator[str]:
    is_dry, rules = _read_state(store)
    has_failed = False
    for letter, path in sorted(rules, reverse=True):
        try:
            if letter == IN_PLACE:
                _put_back(store, path)
            elif letter == BESIDE:
                _collect(store, path)
        except OSError as error:
            has_failed = True
            yield f"warning: cannot put {path} back from {store}: {error.strerror}"
    if is_dry:
        _restore_removed(store)
        _remove_emptied_folders(store)

    written = _files_in(store / "files")
    earlier = _files_in(store / "earlier") if is_dry or was_killed else []
    if written and is_dry:
        yield f"this was a dry run, so what it wrote is in {_common_folder(written)}"
    elif written:
        yield f"what this run added to its compiler cache is in {_common_folder(written)} instead"
    if earlier:
        when = "before it turned dry" if is_dry else "before it was killed"
        yield f"the files that it changed {when} are kept as they were in {_common_folder(earlier)}"

    # Helpers such as multiprocessing's resource tracker end just after their parent.
    deadline = time.monotonic() + 0.3
    while _is_in_use(store):
        if time.monotonic() > deadline:
            return
        time.sleep(0.03)
    if not (written or earlier or has_failed):
        shutil.rmtree(store, ignore_errors=True)
    elif not (earlier or has_failed):
        shutil.rmtree(store / "earlier", ignore_errors=True)


def end(environment: dict[str, str], code: int | None = 0) -> list[str]:
    """Tidies up, if this process began the run, and returns the lines to print.

    `code` is the command's exit code: negative for a signal, and None after a timeout.
    """
    store = Path(environment.get(VARIABLE) or "/nonexistent")
    try:
        if (store / "owner").read_text() != str(os.getpid()):
            return []
    except OSError:
        return []
    # pytest ends the run from inside it.
    bypass = getattr(ctypes.CDLL(None), "cudasim_bypass_dry_run", lambda _: None)
    bypass(1)
    try:
        return list(_end(store, was_killed=code is None or not 0 <= code <= 128))
    finally:
        bypass(0)
