"""Who holds the memory in a real framework, and what it has pinned."""

import json
import os
import re

import pytest

MiB, GiB = 1 << 20, 1 << 30
pytestmark = pytest.mark.simulator  # These need cards of a chosen size.
TAKE = """
        import torch
        BYTES = {"dtype": torch.uint8, "device": "cuda"}
"""


def by_line(holders):
    """Each holder's MiB by its line, where the idle cache is line 0."""
    return {(one["user_site"] or {"line": 0})["line"]: one["bytes"] // MiB for one in holders}


def report_on(run, cudaguard, folder, *flags):
    (folder / "audit").write_text("".join(json.dumps(line) + "\n" for line in run.log))
    return cudaguard("report", "audit", *flags).out


def test_pytorchs_error_names_weights_gradients_and_state_and_pinned_memory_is_seen(framework):
    source = """
        weights = torch.ones(15 * MiB, device="cuda", requires_grad=True)  # the weights
        staging = torch.empty(int(1.1 * GiB), dtype=torch.uint8, pin_memory=True)  # LMCache#1147
        (weights * 2).sum().backward()  # the gradient
        optimizer = torch.optim.SGD([weights], momentum=0.9)
        optimizer.step()  # the state
        kept, errors = [], 0
        for _ in range(8):
            try: kept.append(torch.empty(200 * MiB, **BYTES))  # the leak
            except torch.OutOfMemoryError: errors += 1
        show(errors)
    """
    server = framework("torch", TAKE + source)
    card = {"CUDASIM_MEMORY": GiB, "GUARD_PREALLOC_LIMIT": "150M", "GUARD_MODE": "audit"}
    run = server.guarded(**card, log=True)
    (found,) = run.findings("out_of_memory")
    assert found["user_site"]["line"] == server.line("the leak")
    assert run.count_of(found) == run.value == 4
    expected = {"the leak": 800, "the weights": 60, "the gradient": 60, "the state": 60}
    assert {line: size for line, size in by_line(found["holders"]).items() if size} == {
        server.line(mark): size for mark, size in expected.items()
    }
    assert run.events("end")[0]["peak_pinned_bytes"] // MiB == 2048
    assert run.findings("prealloc") == []


def test_each_backward_pass_and_each_new_cell_has_its_own_line(framework, stack):
    source = """
        a, b, c = (torch.ones(n * MiB, device="cuda", requires_grad=True) for n in (1, 2, 3))
        for _ in range(2):
            a.grad = b.grad = c.grad = None
            first, second = (a * 2).sum(), (b * 2).sum()
            first.backward()  # first pass
            second.backward()  # second pass
            a.sum().backward()  # This pass makes no tensor.
            third = (c * 2).sum()
            third.backward(first.detach())  # given gradient
        kept, cell = [], "def make(): kept.append(torch.empty(SIZE * MiB, **BYTES))\\nmake()"
        for line in (100, 102, 104):
            exec(compile("\\n" * (line - 1) + cell.replace("SIZE", str(line)), "cell.py", "exec"))
            del make
        try: torch.empty(2 * GiB, **BYTES)
        except torch.OutOfMemoryError: pass
    """
    program = framework("torch", TAKE + source, stack)
    (found,) = program.guarded(CUDASIM_MEMORY=GiB, log=True).findings("out_of_memory")
    sizes = by_line(found["holders"])
    marks = ("first pass", "second pass", "given gradient")
    assert [sizes[program.line(mark)] for mark in marks] == [4, 8, 12]
    assert [sizes[line] for line in (100, 102, 104)] == [100, 102, 104]


KEPT_OUTPUTS = """
        scratch = torch.empty(3 * GiB, **BYTES)  # grows the cache
        del scratch
        history = []
        while True:
            history.append(torch.empty(64 * MiB, **BYTES))  # fills it
"""


def test_the_line_that_fills_the_cache_holds_it(framework, stack, cudaguard, tmp_path):
    program = framework("torch", TAKE + KEPT_OUTPUTS, stack)
    run = program.guarded(CUDASIM_MEMORY=4 * GiB, log=True, status=1)
    (found,) = run.findings("out_of_memory")
    line = program.line("fills it")
    assert (by_line(found["holders"]), run.count_of(found)) == ({line: 4096}, 1)
    assert f"main.py:{line} in <module> keep piling up" in found["fix"]
    text = report_on(run, cudaguard, tmp_path)
    assert f"4 GiB  held by main.py:{line}" in text
    assert "the lines that made the live tensors" in text


def test_an_allocator_that_reports_no_tensors_says_so(framework, cudaguard, tmp_path):
    program = framework("torch", TAKE + KEPT_OUTPUTS)
    silent = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync", "CUDASIM_MEMORY": 4 * GiB}
    run = program.guarded(**silent, log=True, status=1)
    found = run.findings("out_of_memory")[0]
    assert (by_line(found["holders"]), "tensors" in found) == ({program.line("fills"): 4096}, False)
    assert "the lines that called the driver" in report_on(run, cudaguard, tmp_path)


def test_fragments_are_named_with_a_cure_that_works(framework):
    source = """
        torch.empty(GiB, **BYTES)
        pieces = [torch.empty(128 * MiB, **BYTES) for _ in range(8)][::2]
        torch.empty(256 * MiB, **BYTES)
    """
    program = framework("torch", TAKE + source)
    error = program.guarded(GUARD_MEMORY_LIMIT="1100M", status=1).err
    assert "512 MiB of free fragments in PyTorch's cache" in error
    name, _, value = error.partition("; set ")[2].split()[0].partition("=")
    assert program.guarded(GUARD_MEMORY_LIMIT="1100M", **{name: value}).err == ""


def test_a_child_that_its_parents_cache_starves_names_the_parent(framework, tmp_path, request):
    source = """
        import os, subprocess, sys
        if sys.argv[1:] == ["child"]:
            torch.empty(3 * GiB, **BYTES)
        else:
            torch.empty(6 * GiB, **BYTES)
            if sys.argv[1:]: torch.cuda.empty_cache()
            show([os.getpid(), subprocess.run([sys.executable, __file__, "child"]).returncode])
    """
    program = framework("torch", TAKE + source)
    group = f"cache-{os.getpid()}"
    request.addfinalizer(lambda: os.unlink(f"/dev/shm/cudaguard-{os.geteuid()}-{group}"))
    limit = {"GUARD_MEMORY_LIMIT": "8G", "GUARD_MEMORY_GROUP": group}
    run = program.guarded(**limit)
    parent, status = run.value
    assert status == 1
    assert f"pid {parent} holds 6 GiB and uses 0 B: 6 GiB of idle cache" in run.err
    assert f"fix: call torch.cuda.empty_cache() in process {parent}" in run.err
    assert program.guarded("cured", **limit).value[1] == 0


def test_the_profiler_and_the_snapshot_see_what_they_saw_unguarded(framework, stack):
    source = """
        first = torch.empty(MiB, **BYTES)
        with torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
        ) as profile:
            kept = torch.empty(8 * MiB, **BYTES)
        snapshot = torch.cuda.memory_snapshot()
        segments = [(one["total_size"], one["allocated_size"]) for one in snapshot]
        show([sum(event.self_device_memory_usage for event in profile.events()), sorted(segments)])
    """
    run = framework("torch", TAKE + source, stack).guarded(log=True)
    assert run.value == [8 * MiB, [[2 * MiB, MiB], [20 * MiB, 8 * MiB]]]
    assert run.events("end")[0]["peak_used_bytes"] == 9 * MiB


def test_a_line_that_holds_most_through_many_lines_of_a_library_is_named(
    framework, cudaguard, tmp_path
):
    source = """
        import torchvision
        first = torch.zeros(60 * MiB, **BYTES)
        second = torch.zeros(60 * MiB, **BYTES)
        third = torch.zeros(60 * MiB, **BYTES)
        model = torchvision.models.resnet18().cuda()
        before = torch.cuda.memory_allocated()
        output = model(torch.zeros(8, 3, 224, 224, device="cuda"))  # keeps activations
        show((torch.cuda.max_memory_allocated() - before) / MiB)
    """
    program = framework("torch", TAKE + source)
    run = program.guarded(log=True)
    text = report_on(run, cudaguard, tmp_path)
    line = program.line("# keeps activations")
    assert f"held by main.py:{line}" not in text
    size = re.search(rf"main.py:{line} in <module> holds ~?(\d+) MiB in all", text)
    assert int(size[1]) == pytest.approx(run.value, rel=0.05)


def test_a_deep_models_layers_are_no_leak_wherever_pytorch_is_installed(framework, tmp_path):
    source = """
        import os, sys, sysconfig
        os.symlink(sysconfig.get_path("purelib"), "vendor")
        sys.path.insert(0, os.path.abspath("vendor"))
        import torch
        model = torch.nn.Sequential(*(torch.nn.Tanh() for _ in range(60)))
        output = model(torch.zeros(MiB, device="cuda", requires_grad=True))
        kept = [output + 1 for _ in range(120)]  # leaks
        show(torch.__file__)
    """
    program = framework("torch", source)
    run = program.guarded(log=True)
    assert "-packages" not in run.value
    assert set(by_line(run.events("memory")[-1]["growing"])) == {program.line("# leaks")}


def test_leaks_in_compiled_code_and_in_constructors_are_found_and_a_last_evaluation_is_none(
    framework,
):
    source = """
        import copy
        layers = [torch.nn.Linear(512, 512, device="cuda") for _ in range(40)]  # builds
        compiled, kept = torch.compile(layers[0], backend="aot_eager"), []
        inputs = torch.zeros(1024, 512, device="cuda")
        for _ in range(60):
            outputs = compiled(inputs)  # is compiled
            outputs.sum().backward()
            kept += [outputs.detach(), copy.deepcopy(layers[1])]  # copies
        len([inputs + 1 for _ in range(30)])  # evaluates
    """
    program = framework("torch", TAKE + source)
    growing = program.guarded(log=True).events("memory")[-1]["growing"]
    assert set(by_line(growing)) == {program.line("# is compiled"), program.line("# copies")}


PLANTED = """
        import sys, torch, transformers
        config = transformers.GPT2Config(n_layer=18, n_embd=128, n_head=2, vocab_size=512)
        with torch.device("cuda"):
            model = transformers.GPT2LMHeadModel(config)
        optimizer = torch.optim.AdamW(model.parameters())
        tokens = torch.zeros(8, 256, dtype=torch.long, device="cuda")
        kept, total = [], 0
        def keep(module, inputs, output):
            kept.append(output.detach())
        if sys.argv[1] == "hook":
            model.transformer.h[3].mlp.c_fc.register_forward_hook(keep)
        def main():
            global total
            for step in range(20):
                output = model(tokens, labels=tokens)  # trains
                output.loss.backward()
                optimizer.step(), optimizer.zero_grad()
                if sys.argv[1] == "list":
                    kept.append(output.logits.detach().softmax(-1))  # predicts
                if sys.argv[1] == "graph":
                    total += model(tokens[:2], labels=tokens[:2]).loss  # validates
            cache = None
            for _ in range(30 if sys.argv[1] == "none" else 0):
                with torch.no_grad():
                    cache = model.eval()(tokens[:, :16], past_key_values=cache).past_key_values
        main()
"""


@pytest.mark.parametrize(
    ("leak", "marks"),
    [("list", ["# predicts"]), ("graph", ["# validates"]), ("hook", ["# trains"]), ("none", [])],
)
def test_a_leak_names_the_line_that_made_the_kept_tensors(
    framework, cudaguard, tmp_path, leak, marks
):
    program = framework("torch", PLANTED)
    run = program.guarded(leak, log=True, CUDASIM_RECORD=None)
    growing = json.loads(report_on(run, cudaguard, tmp_path, "--format=json"))["growing"]
    assert [one["user_site"]["line"] for one in growing] == list(map(program.line, marks))
    assert all(one["bytes"] >= 75 * MiB for one in growing)
    assert run.findings("out_of_memory") == []
