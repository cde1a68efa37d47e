import pytest


@pytest.fixture(autouse=True)
def real_gpu(simulated):
    if simulated:
        pytest.skip("only a real GPU can answer this; run tests/run --gpu on one")


@pytest.fixture
def results_folder(pytestconfig):
    return pytestconfig.getoption("--results").parent
