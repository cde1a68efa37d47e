"""The guard writes into no file of the program's, and outlasts changes to the files around it."""

import shutil

import pytest

pytestmark = pytest.mark.simulator

FETCH = "\nstart(); show(cu.cuMemcpyDtoH_v2(host(), allocate(4), 4))"
ANOTHER_FILE = "holds something other than a log"


@pytest.mark.parametrize("log", [None, "/dev/stderr"])
def test_findings_follow_a_redirection_and_stay_out_of_a_reused_descriptor(
    program, compiled, tmp_path, log
):
    daemon = program(compiled("daemon.c", "-lcuda"))
    settings = {"GUARD_MODE": "audit", "GUARD_LOG": log, "CUDASIM_RECORD": None}
    for how in ("close", "fclose"):
        daemon.guarded(how, **settings)
        assert (tmp_path / "result.bin").read_bytes() == b"DATA"
    for how in ("dup2", "freopen"):
        assert daemon.guarded(how, **settings).err == ""
        assert "transfer" in (tmp_path / "messages").read_text()


@pytest.mark.native  # It starts the machine's shell.
def test_a_log_on_a_descriptor_stays_out_of_a_childs_file_of_that_number(script, program, tmp_path):
    child = script("""
        with open("data", "w") as data:
            assert data.fileno() == 3
            start()
    """)
    closes = f"import subprocess; subprocess.run({child.command}, check=True)"
    job = program("sh", "-c", 'exec 3>log; exec env "$@"', "sh", f"LD_PRELOAD={child.library}")
    job.unguarded(
        "GUARD_MODE=audit",
        "GUARD_LOG=/dev/fd/3",
        child.command[0],
        "-c",
        closes,
        CUDASIM_RECORD=None,
    )
    assert (tmp_path / "data").read_text() == ""
    assert '"kind":"context"' in (tmp_path / "log").read_text()


def test_a_subprocesss_redirection_is_not_its_parents(script):
    job = script("""
        import subprocess
        subprocess.run(["true"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        cu.cuInit(0)
    """)
    assert "CUDA initialisation" in job.guarded(GUARD_INIT="log").err


@pytest.mark.parametrize(
    "content",
    [b"import torch\n", b'{"name": 1}\n', b"{\n", b"\x1f\x8b\x08\x00", b"\0" * 5000, b" " * 5000],
    ids=["script", "other JSON", "brace", "gzip", "zeros", "blanks"],
)
def test_a_log_path_that_holds_another_file_is_a_bad_value(script, cudaguard, tmp_path, content):
    (tmp_path / "mine").write_bytes(content)
    job = script(FETCH)
    assert ANOTHER_FILE in job.guarded(GUARD_LOG="mine", status=2).err
    run = job.guarded(GUARD_LOG="mine", GUARD_MODE="audit")
    assert (run.err.count(ANOTHER_FILE), "transfer" in run.err) == (1, True)
    run = cudaguard("audit", "--log=mine", "touch", "started", status=2)
    assert "--log=" in run.err and ANOTHER_FILE in run.err
    assert not (tmp_path / "started").exists()
    assert (tmp_path / "mine").read_bytes() == content


@pytest.mark.parametrize(
    "content",
    [b"", b"\n", b'{"v":1,"ev', b'{"v":1,"ev\n', b'\xef\xbb\xbf{"v": 1, "event": "x"}\r\n'],
)
def test_a_log_that_is_empty_cut_or_saved_by_an_editor_is_appended_to(script, tmp_path, content):
    (tmp_path / "log").write_bytes(content)
    assert script(FETCH).guarded(GUARD_LOG="log").err == ""
    assert b'"event":"end"' in (tmp_path / "log").read_bytes().removeprefix(content)


@pytest.mark.parametrize("change", ["os.replace('new.so', 'known.so')", "os.remove('known.so')"])
def test_a_library_that_is_replaced_keeps_its_rule(script, compiled, tmp_path, change):
    compiled("fetching_library.c", "-shared", "-lcuda", output="old.so")
    compiled("fetching_library.c", "-shared", "-lcuda", "-Dfetch=other", output="other.so")
    job = script(f"""
        library = ctypes.CDLL(os.path.abspath("known.so"))
        {change}
        start()
        show(library.fetch(allocate(4)))
    """)

    def run(rule):
        shutil.copy(tmp_path / "old.so", tmp_path / "known.so")
        shutil.copy(tmp_path / "other.so", tmp_path / "new.so")
        (tmp_path / "rules").write_text(rule)
        return job.guarded(GUARD_TRANSFER="disallow", GUARD_SUPPRESSIONS="rules", log=True)

    assert run("transfer:under known.so:fetch").value == 0
    refused = run("transfer:under unrelated.so:fetch")
    (found,) = refused.findings()
    assert (refused.value, found["native"][0]["function"]) == (800, None)


@pytest.mark.parametrize(
    ("change", "name"),
    [("os.rename('known.so', 'old.so')", "begin"), ("os.replace('new.so', 'known.so')", None)],
)
def test_a_file_that_changes_between_two_findings_gives_no_wrong_name(
    script, compiled, change, name
):
    compiled("fetching_library.c", "-shared", "-lcuda", "-O0", output="known.so")
    compiled("fetching_library.c", "-shared", "-lcuda", "-O0", "-Dbegin=other", output="new.so")
    job = script(f"""
        library = ctypes.CDLL(os.path.abspath("known.so"))
        start()
        library.fetch(allocate(4))
        {change}
        library.begin()
    """)
    found = job.guarded(GUARD_TRANSFER="log", GUARD_INIT="log", log=True).findings()
    assert [one["native"][0]["function"] for one in found[-2:]] == ["fetch", name]


@pytest.mark.native  # qemu does not give a thread descriptors of its own.
def test_a_shortage_of_descriptors_hides_no_name_rule_or_failure(
    script, compiled, cudaguard, build, tmp_path
):
    compiled("fetching_library.c", "-shared", "-lcuda", output="known.so")
    (tmp_path / "rules").write_text("transfer:under known.so:other")
    job = script("""
        import contextlib, resource
        library = ctypes.CDLL("./known.so")
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        with contextlib.suppress(OSError):
            while True:
                os.dup(0)
        start()
        show(library.fetch(allocate(4)))
        os.kill(os.getpid(), 9)
    """)
    gate = ["run", "--transfer=disallow", "--suppressions=rules", "--exit-code=7"]
    variables = {"LD_LIBRARY_PATH": build / "simulator", "CUDASIM_RECORD": None}
    run = cudaguard(*gate, "sh", "-c", '"$@"; true', "sh", *job.command, status=7, **variables)
    assert "fetch" in run.err.partition("through ")[2]
