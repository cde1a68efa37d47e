"""cudaguard kernel install."""

import pytest
from harness import environments

JUPYTER = ("ipykernel==7.1.0", "jupyter-client==8.6.3")
START_KERNEL = """
        from jupyter_client.manager import KernelManager
        manager = KernelManager(kernel_name=sys.argv[1], transport="ipc")
        manager.start_kernel()
        client = manager.client()
        client.start_channels(), client.wait_for_ready(120)
        def cell(code):
            texts = []
            hook = lambda message: texts.append(message["content"].get("text", ""))
            client.execute_interactive(code, output_hook=hook, timeout=120)
            return "".join(texts)
"""


@pytest.fixture
def jupyter():
    return environments.from_pypi("jupyter", JUPYTER) / "bin/python"


@pytest.mark.installs
def test_a_refusal_appears_once_in_each_run_of_a_cell_with_its_text(
    program, script, jupyter, tmp_path
):
    place = {"JUPYTER_DATA_DIR": tmp_path / "jupyter", "IPYTHONDIR": tmp_path / "ipython"}
    program(jupyter, "-m", "cudaguard").unguarded(
        "kernel", "install", "--transfer=disallow", **place
    )
    notebook = script(
        START_KERNEL
        + """
        cell("from driver import *; start(); address = allocate(4)")
        read = "print(cu.cuMemcpyDtoH_v2(host(), address, 4), end=''), 'a\\\\'token-of-some-length'"
        outputs = [cell(f"import time\\nfor pause in 1.1, 0:\\n  {read}\\n  time.sleep(pause)")]
        outputs += [cell(f"pass\\nfor _ in 1, 2:\\n  {read}") for _ in range(2)]
        manager.shutdown_kernel(now=True)
        show(outputs)
        """,
        jupyter,
        prelude="from outcomes import *",
    )
    assert notebook.unguarded("python3", **place).value == ["00"] * 3
    for number, output in enumerate(notebook.unguarded("cudaguard", **place).value, 2):
        assert output.count("refused an implicit device-to-host transfer") == 1
        assert f"at In [{number}], line 3 in <module>\n  > print(cu.cuMemcpyDtoH_v2(" in output
        assert "token" not in output
        assert output.count("800") >= 2


@pytest.mark.installs
def test_a_failed_cells_tensor_is_named_with_a_cure_that_works(program, script, jupyter, tmp_path):
    """This is the trouble that pytorch#36874 reports."""
    place = {"JUPYTER_DATA_DIR": tmp_path / "jupyter", "IPYTHONDIR": tmp_path / "ipython"}
    flags = ["--memory-limit=8G", "--simulate", "--simulate-values=none", "--simulate-keep=/"]
    program(jupyter, "-m", "cudaguard").unguarded("kernel", "install", *flags, **place)
    (packages,) = environments.frameworks().parents[1].glob("lib/*/site-packages")
    cells = f"""
        cell("import sys; sys.path.append('{packages}')")
        cell("import gc, torch\\n"
             "def attempt(fail):\\n"
             "    big = torch.empty(5 << 30, dtype=torch.uint8, device='cuda')\\n"
             "    if fail: raise ValueError('a typo')\\n"
             "    print('it fits')")
        cell("attempt(True)"), cell("gc.collect(); torch.cuda.empty_cache()")
        outputs = [cell("attempt(False)"), cell("1/0"), cell("gc.collect(); attempt(False)")]
        manager.shutdown_kernel(now=True)
        show(outputs)
    """
    notebook = script(START_KERNEL + cells, jupyter, prelude="from outcomes import *")
    refused, _, cured = notebook.unguarded("cudaguard", **place).value
    assert "    5 GiB at In [2], line 3 in attempt\n" in refused
    assert "the last traceback may still hold a failed cell's tensors, and running 1/0" in refused
    assert cured == "it fits\n"


@pytest.mark.installs
def test_another_kernel_is_never_overwritten(program, jupyter, tmp_path):
    other = tmp_path / "share/jupyter/kernels/mine/kernel.json"
    other.parent.mkdir(parents=True)
    other.write_text("{}")
    install = program(jupyter, "-m", "cudaguard", "kernel", "install", f"--prefix={tmp_path}")
    assert "holds another kernel" in install.unguarded("--name=mine", status=2).err
    assert other.read_text() == "{}"


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--init=never", "--init=never cannot"), ("--name=../x", "--name=../x is")],
)
def test_a_bad_flag_installs_nothing(cudaguard, tmp_path, flag, message):
    assert message in cudaguard("kernel", "install", "--prefix=p", flag, status=2).err
    assert not (tmp_path / "p").exists()
