"""The README's example: GPT-2 under transformers' Trainer, with evaluation and a checkpoint."""

import added
from trainer_job import make_trainer

trainer = make_trainer("checkpoints")
trainer.args.max_steps = trainer.args.eval_steps = added.steps(20)
trainer.model.register_forward_hook(lambda model, inputs, outputs: added.read(outputs.loss))
trainer.train()
added.finish()
