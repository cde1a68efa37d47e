"""The log of a process that lives long, is killed or hangs, and of one whose files are taken."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
from harness.programs import read_lines

OFTEN = {"GUARD_TRANSFER": "log", "GUARD_LOG_INTERVAL": 0.02}
SELDOM = {"GUARD_TRANSFER": "log", "GUARD_LOG_INTERVAL": "1h"}

# It runs each line of its input, and answers when it has.
SERVER = """
    start()
    address, memory = allocate(MiB), host()
    def read(): ok(cu.cuMemcpyDtoH_v2(memory, address, 4))
    def write(): ok(cu.cuMemcpyHtoD_v2(address, memory, 4))
    def hang():
        ok(cu.cuStreamWaitValue32_v2(None, address, 1, 0))
        cu.cuStreamSynchronize(None)  # stuck
    for line in sys.stdin:
        exec(line), show(None)
"""


@pytest.fixture
def serve(script):
    """Starts the server, and returns a function that has it run a line."""
    server, stack = script(SERVER), contextlib.ExitStack()

    def start(stderr=None, **variables):
        environment = server.environment([server.library], variables)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
        process = subprocess.Popen(server.command, env=environment, cwd=server.folder, **pipes)
        stack.enter_context(process), stack.callback(process.kill)

        def tell(line, waits=True):
            os.write(process.stdin.fileno(), f"{line}\n".encode())
            assert not waits or process.stdout.readline() == b"null\n"

        tell.process, tell.line = process, server.line
        tell("pass")
        return tell

    with stack:
        yield start


def lines_once(path, is_wanted):
    """The log's whole lines, once one of them is wanted."""
    for _ in range(6000):
        text = path.read_text() if path.exists() else ""
        lines = list(map(json.loads, text.rpartition("\n")[0].splitlines()))
        if any(map(is_wanted, lines)):
            return lines
        time.sleep(0.01)
    raise AssertionError(f"the line never came: {text}")


def counts_standing_alone(lines):
    """Each process's counts by function. No line may need one that is not before it."""
    started, names, counts = set(), {}, {}
    for line in lines:
        started |= {line["pid"]} if line["event"] == "start" else set()
        assert line["pid"] in started
        if line["event"] == "finding":
            names[line["pid"], line["id"]] = line["site"]["function"]
        if line["event"] in ("finding", "count"):
            name = names[line["pid"], line["id"]]
            counts[name] = max(line.get("count", 1), counts.get(name, 0))
    return counts


def stop(tell):
    tell.process.stdin.close()
    assert tell.process.wait() == 0


@pytest.mark.installs
@pytest.mark.simulator
@pytest.mark.parametrize("mode", ["create", "copytruncate"])
def test_each_file_of_logrotate_stands_alone(serve, cudaguard, tmp_path, mode):
    log = tmp_path / "logs/log"
    (tmp_path / "rotation").write_text(f"{log} {{\nrotate 1\n{mode}\n}}\n")
    logrotate = shutil.which("logrotate", path=f"{os.environ['PATH']}:/usr/sbin")
    assert logrotate, "install logrotate"
    tell = serve(**OFTEN, GUARD_LOG=log, GUARD_LABELS="team=vision", CUDASIM_MEMORY=1 << 30)
    tell("write(), try_allocate(2 * GiB), read()")
    first = lines_once(log, lambda line: line.get("transfers") == 2)[0]

    for reads in (11, 21, 31):
        # logrotate itself loses a line that is written between its copy and its truncation.
        tell.process.send_signal(signal.SIGSTOP)
        os.waitpid(tell.process.pid, os.WUNTRACED)
        subprocess.run([logrotate, "-f", "-s", "state", "rotation"], cwd=tmp_path, check=True)
        tell.process.send_signal(signal.SIGCONT)
        tell("for _ in range(10): read()")
        lines = lines_once(log, lambda line, reads=reads: line.get("count") == reads)
    (tmp_path / "logs/log.1").unlink()

    # The stop may have come within a round, whose other lines then precede the start.
    lines = lines[[line["event"] for line in lines].index("start") :]
    assert counts_standing_alone(lines) == {"read": 31, "try_allocate": 1}
    assert lines[0] == first | {"time": lines[0]["time"], "repeated": True}
    (out_of_memory,) = (line for line in lines if line.get("kind") == "out_of_memory")
    assert out_of_memory["holders"][0]["bytes"] == 1 << 20
    stop(tell)
    sites = json.loads(cudaguard("report", "logs", "--format=json").out)["sites"]
    assert {(site["kind"], site["site"]["function"], site["count"]) for site in sites} == {
        ("transfer", "read", 31),
        ("transfer", "write", 1),
        ("out_of_memory", "try_allocate", 1),
    }


def test_a_truncation_is_noticed_though_others_have_refilled_the_file(serve, tmp_path):
    tell = serve(**SELDOM, GUARD_LOG="log")
    tell("read()")
    others = '{"event":"start","pid":0}\n' * (tmp_path / "log").stat().st_size
    (tmp_path / "log").write_text(others)
    tell("read(), read()")
    assert counts_standing_alone(read_lines(tmp_path / "log")) == {"read": 3}


def test_what_could_not_be_written_is_written_later(serve, tmp_path):
    (tmp_path / "logs").touch()
    tell = serve(**OFTEN, GUARD_LOG="logs/log")
    tell("read(), write(), write()")
    (tmp_path / "logs").unlink()
    lines = lines_once(tmp_path / "logs/log", lambda line: line["event"] == "totals")
    assert counts_standing_alone(lines) == {"read": 1, "write": 2}


def test_a_line_that_a_full_disk_cut_short_spoils_no_other(serve, tmp_path):
    tell = serve(**SELDOM, GUARD_LOG="log", stderr=subprocess.DEVNULL)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({}, -1))".format
    tell(limit((tmp_path / "log").stat().st_size + 10))
    tell("read()"), tell(limit(-1)), stop(tell)
    start, torn, *rest = (tmp_path / "log").read_text().splitlines()
    assert (len(torn), counts_standing_alone(map(json.loads, [start, *rest]))) == (10, {"read": 1})


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM])
def test_at_least_half_of_each_count_survives_any_death(serve, tmp_path, death):
    tell = serve(**SELDOM, GUARD_LOG="log")
    calls = 0
    for more in (1, 1, 1, 3, 1, 7, 4987):
        tell(f"for _ in range({more}): read()")
        calls += more
        assert calls / 2 <= counts_standing_alone(read_lines(tmp_path / "log"))["read"] <= calls
    tell.process.send_signal(death)
    assert tell.process.wait() == -death
    lines = read_lines(tmp_path / "log")
    assert calls / 2 <= counts_standing_alone(lines)["read"] <= calls
    assert len(lines) < 30
    assert (lines[-1]["event"], lines[-1]["held_bytes"]) == ("totals", 1 << 20)


def test_a_killed_process_is_dead_before_it_is_reaped(serve, program):
    tell = serve(**SELDOM, GUARD_LOG="log")
    tell("read()")
    report = program(sys.executable, "-m", "cudaguard", "report", "log")
    assert "1 process is running" in report.unguarded().out
    tell.process.kill()
    os.waitid(os.P_PID, tell.process.pid, os.WEXITED | os.WNOWAIT)
    assert "1 process is dead" in report.unguarded().out


def test_half_of_a_count_survives_that_many_threads_add_to(serve, tmp_path):
    tell = serve(**SELDOM, GUARD_LOG="log")
    tell("context = c_uint64(current())")
    tell("work = lambda: [cu.cuCtxSetCurrent(context), *(read() for _ in range(500))]")
    tell("threads = [threading.Thread(target=work) for _ in range(8)]")
    tell("[t.start() for t in threads], [t.join() for t in threads]")
    tell.process.kill()
    counts = [line["count"] for line in read_lines(tmp_path / "log") if "count" in line]
    assert counts == sorted(counts)
    assert 2000 <= counts[-1] <= 4000


@pytest.mark.simulator
@pytest.mark.parametrize("settings", [{}, {"GUARD_MODE": "audit"}])
def test_the_heartbeat_goes_on_while_idle_and_names_a_wait_that_lasts(serve, tmp_path, settings):
    tell = serve(**OFTEN, **settings, GUARD_LOG="log")
    tell("ok(cu.cuCtxSynchronize())")
    later = time.time() + 0.1
    lines = lines_once(tmp_path / "log", lambda line: line["time"] > later)
    assert (lines[0]["interval_seconds"], lines[-1]["event"]) == (0.02, "totals")
    assert "waiting" not in lines[-1]

    tell("hang()", waits=False)
    waiting = lines_once(tmp_path / "log", lambda line: "waiting" in line and line["time"] > later)
    waiting = waiting[-1]["waiting"]
    assert waiting["site"] == waiting["user_site"]
    assert (waiting["api"], waiting["site"]["line"]) == ("cuStreamSynchronize", tell.line("stuck"))
    assert waiting["seconds"] >= 0.02


@pytest.mark.parametrize(
    ("code", "settings", "state"),
    [
        ("ok(cu.cuInit(0))", {}, "dead"),
        ("ok(cu.cuInit(0))", {"GUARD_INIT": "defer"}, "unknown"),
        ("start()", {"GUARD_INIT": "defer"}, "dead"),
        ("assert cu.cuInit(0) != 0", {"CUDA_VISIBLE_DEVICES": ""}, "unknown"),
        ("assert cu.cuInit(0) != 0", {"GUARD_CPU_ONLY": 1}, "unknown"),
        ("ok(cu.cuDriverGetVersion(byref(c_int())))", {}, "unknown"),
    ],
)
def test_silence_means_death_only_once_the_driver_has_started(
    script, cudaguard, tmp_path, code, settings, state
):
    lines = script(f"\n{code}").guarded(**settings, log=True).log
    # As another machine would find it an hour later, had it not exited.
    earlier = {"time": time.time() - 3600, "started": None, "pid_namespace": "elsewhere"}
    text = "".join(json.dumps(line | earlier) + "\n" for line in lines if line["event"] != "end")
    (tmp_path / "silent.jsonl").write_text(text)
    report = json.loads(cudaguard("report", "silent.jsonl", "--format=json").out)
    assert [process["state"] for process in report["never_ended"]] == [state]


def split_stream(data):
    lines = data.decode().splitlines()
    ours = [json.loads(line) for line in lines if line.startswith("{")]
    return ours, [line for line in lines if not line.startswith("{")]


@pytest.mark.parametrize("path", ["/dev/stderr", "/proc/self/fd/2", "link"])
@pytest.mark.parametrize("kind", ["file", "socket"])
def test_standard_error_gets_whole_lines_beside_the_programs_own(serve, tmp_path, kind, path):
    (tmp_path / "link").symlink_to("/dev/stderr")
    if kind == "file":
        writer, reader = open(tmp_path / "err", "wb"), open(tmp_path / "err", "rb")  # noqa: SIM115
    else:
        writer, reader = (open(end.detach(), "r+b", 0) for end in socket.socketpair())  # noqa: SIM115
    with reader:
        with writer:
            tell = serve(**SELDOM, GUARD_LOG=path, stderr=writer)
        tell("for n in range(5): os.write(2, b'step %d\\n' % n), read()"), stop(tell)
        ours, theirs = split_stream(reader.read())
    assert theirs == [f"step {n}" for n in range(5)]
    assert (counts_standing_alone(ours), ours[-1]["event"]) == ({"read": 5}, "end")


def test_a_slow_reader_holds_up_no_call_and_gets_every_name_in_the_end(serve):
    tell = serve(**SELDOM, GUARD_LOG="/dev/stderr", stderr=subprocess.PIPE)
    fcntl.fcntl(tell.process.stderr, fcntl.F_SETPIPE_SZ, 32768)
    source = "def f{n}(): cu.cuMemcpyDtoH_v2(memory, address, 4)"
    tell(f"for n in range(60): exec(compile(f'{source}\\nf{{n}}()', 'cell.py', 'exec'))")
    lines = []
    while sum(line["event"] == "finding" for line in lines) < 60:
        lines.append(json.loads(tell.process.stderr.readline()))
    assert counts_standing_alone(lines) == {f"f{n}": 1 for n in range(60)}


def test_nothing_is_logged_into_a_file_that_took_standard_errors_place(serve, tmp_path):
    tell = serve(**OFTEN, GUARD_LOG="/dev/stderr", stderr=subprocess.PIPE)
    tell("os.close(2); own = open('own', 'w'); assert own.fileno() == 2; read()"), stop(tell)
    assert (tmp_path / "own").read_text() == ""
