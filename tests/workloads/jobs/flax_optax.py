"""A small convolutional network in flax, trained by optax in one jitted step."""

import added
import jax
import numpy as np
import optax
from flax import linen
from flax.training.train_state import TrainState


class Network(linen.Module):
    @linen.compact
    def __call__(self, images):
        features = linen.relu(linen.Conv(8, (3, 3))(images))
        return linen.Dense(10)(features.mean((1, 2)))


@jax.jit
def create(images):
    parameters = Network().init(jax.random.key(0), images)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3))
    return TrainState.create(apply_fn=Network().apply, params=parameters, tx=optimizer)


@jax.jit
def step(state, images, labels):
    def loss_of(parameters):
        logits = state.apply_fn(parameters, images)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    loss, gradients = jax.value_and_grad(loss_of)(state.params)
    return state.apply_gradients(grads=gradients), loss


def train():
    images, labels = np.ones((4, 8, 8, 3), np.float32), np.arange(4, dtype=np.int32)
    state = create(jax.device_put(images))
    for _ in range(added.steps(3)):
        state, loss = step(state, jax.device_put(images), jax.device_put(labels))
        added.read(loss)
    jax.device_get(state.params)


train()
added.finish()
