"""One test body on both devices, with no skip and no placement. Run `pytest -v` in this folder.

Importing diffrax makes an array, for which an unguarded JAX takes 75% of the GPU. Here it takes
megabytes, so `pytest -n 4` fits on one card, and the fixture still chooses the device afterwards.
"""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

RATES = [0.5, 1.0, 2.0]


def euler_step(rate):
    """Takes y from 1 through a tenth of a second of y' = -rate * y."""
    term = diffrax.ODETerm(lambda _time, y, _args: -rate * y)
    return diffrax.Euler().step(term, 0.0, 0.1, 1.0, None, None, False)[0]


def test_the_result_is_on_the_chosen_device(guard_device):
    result = jax.jit(jax.vmap(euler_step))(jnp.array(RATES))
    assert result.device.platform == guard_device


def test_the_numbers_are_right(guard_device):
    result = jax.jit(jax.vmap(euler_step))(jnp.array(RATES))
    np.testing.assert_allclose(result, [0.95, 0.9, 0.8], rtol=1e-6)
