"""The implicit transfers that each job should give. The lists are model-labelled: each entry was
checked against the source line that it names.

Every entry is a read or an upload of the job's or a library's own values. None may be a framework's
bookkeeping, which is internal and needs no suppression. An entry that a job no longer gives fails
its test, as a new one does.
"""

from typing import NamedTuple

UP, DOWN = "host_to_device", "device_to_host"


class Hidden(NamedTuple):
    site: str
    """`file:function`, as a suppression names it."""
    direction: str
    through: str | None = None
    """The function of PyTorch's own Python that makes the copy on the site's behalf."""


ADDED_READ = Hidden("added.py:read", DOWN)

REVIEWED = {
    "transformers_trainer": {
        # torch.tensor(0.0, device=...), to sum the losses in
        Hidden("transformers/trainer.py:_inner_training_loop", UP),
        # Each forward pass: a branch on whether the attention mask is all ones
        Hidden("transformers/masking_utils.py:_ignore_causal_mask_sdpa", DOWN),
        # Each step: a branch on whether the loss is finite, for logging_nan_inf_filter
        Hidden("transformers/trainer.py:_run_epoch", DOWN),
        # .item() of the loss and of the gradients' norm, to log them
        Hidden("transformers/trainer.py:_maybe_log_save_evaluate", DOWN),
        # .item() of the last loss
        Hidden("transformers/trainer.py:_finalize_training", DOWN),
    },
    "lightning_amp": {
        # The loader's length goes up to be summed over the ranks, and is then compared with 0
        Hidden("lightning/pytorch/utilities/data.py:has_len_all_ranks", UP),
        Hidden("lightning/pytorch/utilities/data.py:has_len_all_ranks", DOWN),
        # Each step: self.log("rate", 0.1) makes a tensor of the number
        Hidden("lightning/pytorch/core/module.py:__to_tensor", UP),
        # Each step: .item() of the loss, for the progress bar
        Hidden("lightning/fabric/utilities/apply_func.py:to_item", DOWN),
        # Each step: whether the job's gradients overflowed. A fused optimiser avoids the read.
        Hidden(
            "lightning/pytorch/plugins/precision/amp.py:optimizer_step",
            DOWN,
            "torch/amp/grad_scaler.py:<genexpr>",
        ),
        # The loss scale, which Lightning asks for to put it in a checkpoint
        Hidden(
            "lightning/pytorch/plugins/precision/amp.py:state_dict",
            DOWN,
            "torch/amp/grad_scaler.py:get_scale",
        ),
    },
    "accelerate_timm": set(),
    "torch_compile": set(),
    "ddp_torchvision": set(),
    "flax_optax": set(),
}
