"""GUARD_MEMORY_GROUP."""

import os
import random
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from harness.programs import read_lines

MiB = 1 << 20


class Group:
    def __init__(self, program):
        self.program, self.members = program, []
        self.name = f"test-{uuid.uuid4().hex}"
        self.file = Path(f"/dev/shm/cudaguard-{os.geteuid()}-{self.name}")
        self.settings = {"GUARD_MEMORY_LIMIT": "1G", "GUARD_MEMORY_GROUP": self.name}

    def join(self, *arguments, **variables):
        member = subprocess.Popen(
            [*self.program.command, *arguments],
            env=self.program.environment([self.program.library], self.settings | variables),
            stdin=subprocess.DEVNULL if arguments else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.members.append(member)
        return member

    def refusal(self, **variables):
        return self.program.guarded(status=2, **self.settings | variables).err


def ask(member, mebibytes):
    """The result, and the MiB that are free afterwards."""
    print(mebibytes, file=member.stdin, flush=True)
    return tuple(map(int, member.stdout.readline().split()))


def end(member):
    member.kill()
    member.communicate()


@pytest.fixture
def group(program, compiled):
    made = Group(program(compiled("member.c", "-lcuda")))
    yield made
    for member in made.members:
        if member.returncode is None:
            end(member)
    for file in made.file.parent.glob(made.file.name + "*"):
        file.unlink()


def test_the_second_is_refused_until_the_first_frees_or_dies(group):  # k8s-device-plugin#594
    alone = [group.join(GUARD_MEMORY_GROUP=None) for _ in range(2)]
    assert [ask(member, 700) for member in alone] == [(0, 324)] * 2

    first, second = group.join(), group.join()
    assert (ask(first, 700), ask(second, 700)) == ((0, 324), (2, 324))
    assert (ask(first, 0), ask(second, 700), ask(first, 700)) == ((0, 1024), (0, 324), (2, 324))
    end(second)
    assert ask(first, 700) == (0, 324)


@pytest.mark.devices(2)
def test_the_limit_is_for_each_card_however_members_number_them(group):
    first = group.join(CUDA_VISIBLE_DEVICES="1,0")
    same, other = group.join(CUDA_VISIBLE_DEVICES="1"), group.join(CUDA_VISIBLE_DEVICES="0")
    assert [ask(member, 700)[0] for member in (first, same, other)] == [0, 2, 0]


@pytest.mark.native  # qemu ignores MADV_DONTFORK
def test_a_child_neither_refunds_nor_keeps_alive_its_parents_share(group, script, simulated):
    watcher = group.join()
    parent = script("""
        start()
        address = allocate(700 * MiB)
        if os.fork() == 0:
            cu.cuMemFree_v2(address)
            show("the child is done")
            sys.stdin.read()
            os._exit(0)
        os.closerange(3, 1024)
        sys.stdin.read()
    """)
    parent.command[1] = parent.folder / "main.py"
    group.program = parent
    running = group.join()
    running.stdout.readline()
    assert ask(watcher, 700) == (2, 324)
    running.kill(), running.wait()
    if not simulated:  # there the share outlives the parent while the child has the device open
        running.communicate()
        while ask(watcher, 700)[0] != 0:  # the driver lets go of the parent in its own time
            time.sleep(0.1)
        return
    assert ask(watcher, 700) == (0, 324)
    running.communicate()


def test_a_members_pool_is_given_back_when_it_waits(group, script):
    watcher = group.join()
    group.program = script("""
        import paths
        start()
        paths.ordered(704 * MiB)[1]()
        show("freed"), input(), ok(cu.cuCtxSynchronize()), show("waited"), input()
    """)
    group.program.command[1] = group.program.folder / "main.py"
    pooled = group.join()
    pooled.stdout.readline()
    assert ask(watcher, 0) == (0, 320)
    print(file=pooled.stdin, flush=True), pooled.stdout.readline()
    assert ask(watcher, 0) == (0, 1024)


def test_an_audited_member_costs_the_others_nothing(group):
    assert ask(group.join(GUARD_MODE="audit"), 700)[0] == 0
    assert ask(group.join(), 700) == (0, 324)


@pytest.mark.simulator
def test_a_member_stopped_or_killed_at_any_instant_stalls_nobody(group):  # HAMi-core#248
    chance, watcher = random.Random(1), group.join()
    for _ in range(60):
        busy = group.join("300")
        time.sleep(chance.random() * 0.02)
        busy.send_signal(signal.SIGSTOP)
        assert [ask(watcher, size)[0] for size in (700, 325, 0)] == [0, 2, 0]
        end(busy)
        assert ask(watcher, 0) == (0, 1024)


@pytest.mark.simulator
@pytest.mark.stress
def test_two_hundred_members_killed_at_random_never_pass_the_limit(group, tmp_path):  # HAMi#1662
    chance, record = random.Random(2), tmp_path / "record"
    members = [group.join(CUDASIM_RECORD=record) for _ in range(200)]
    for _ in range(8):
        for member in members:
            print(*(chance.choice([0, 30, 90]) for _ in range(4)), file=member.stdin, flush=True)
        victims = chance.sample(members, 20)
        for member in victims:
            # The record says so first, as the kernel may give its memory to another at once.
            member.send_signal(signal.SIGSTOP)
            os.waitpid(member.pid, os.WUNTRACED)
            with record.open("a") as file:
                file.write(f'{{"pid":{member.pid},"held":0}}\n')
            end(member)
            members.remove(member)
        for member in members:
            assert all(member.stdout.readline() for _ in range(4))

    held, most = {}, 0
    for call in read_lines(record):
        held[call["pid"]] = call.get("held", held.get(call["pid"], 0))
        most = max(most, sum(held.values()))
    assert 900 * MiB < most <= 1024 * MiB
    for member in members:
        end(member)
    assert ask(group.join(), 1024) == (0, 0)


def test_a_member_with_another_limit_is_stopped_while_the_first_lives(group):
    first = group.join()
    ask(first, 1)
    assert "a running member has a different GUARD_MEMORY_LIMIT" in group.refusal(
        GUARD_MEMORY_LIMIT="2G"
    )
    assert ask(group.join(GUARD_MEMORY_LIMIT="1024MiB"), 1) == (0, 1022)
    for member in group.members:
        end(member)
    assert ask(group.join(GUARD_MEMORY_LIMIT="2G"), 1) == (0, 2047)


@pytest.mark.parametrize("name", ["../etc", "a b", ".hidden", "x" * 129])
def test_a_name_must_be_plain(group, name):
    assert "it is not a plain name" in group.refusal(GUARD_MEMORY_GROUP=name)


def test_a_group_needs_a_limit(group):
    assert "there is no limit to share" in group.refusal(GUARD_MEMORY_LIMIT=None)


def test_a_damaged_file_is_named_and_left_alone(group):
    group.program.guarded(**group.settings)
    assert group.file.stat().st_mode & 0o777 == 0o600
    for damage in (b"x" * group.file.stat().st_size, b"short"):
        group.file.write_bytes(damage)
        assert f"{group.file} is damaged" in group.refusal()
        assert group.file.read_bytes() == damage


@pytest.mark.native  # it needs a second user
def test_a_file_that_is_not_the_users_alone_is_refused(group, tmp_path):
    group.file.symlink_to(tmp_path / "target")
    assert "is not this user's own file" in group.refusal()
    group.file.unlink()
    group.file.touch()
    group.file.chmod(0o666)
    assert "is open to other users" in group.refusal()
    if os.geteuid() == 0:  # nobody else can give a file away
        os.chown(group.file, 65534, 65534)
        assert "is another user's" in group.refusal()


@pytest.mark.parametrize("mishap", ["removed", "truncated"])
def test_a_group_outlives_its_file(group, mishap):
    first = group.join()
    assert ask(first, 700) == (0, 324)
    group.file.unlink() if mishap == "removed" else group.file.write_bytes(b"")

    # Until the first member writes its row again, each newcomer is warned.
    for _ in range(2):
        run = group.program.guarded(**group.settings, GUARD_STRICT=1, status=1)
        assert f"{group.file} was removed or emptied" in run.err
    assert ask(first, 2) == (0, 322)
    assert ask(group.join(), 700) == (2, 322)
    assert group.program.guarded(**group.settings, GUARD_STRICT=1).err == ""


def test_a_member_keeps_its_own_limit_when_the_file_is_overwritten(group):
    member = group.join()
    assert ask(member, 700) == (0, 324)
    group.file.write_bytes(b"x" * 4096)
    assert [ask(member, size) for size in (700, 300, 0)] == [(2, 324), (0, 24), (0, 1024)]
