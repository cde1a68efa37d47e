"""Trains a tiny GPT-2 with transformers' Trainer. It downloads nothing."""

import tempfile

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments


def make_trainer(folder):
    config = GPT2Config(
        n_layer=2, n_embd=128, n_head=2, vocab_size=512, bos_token_id=1, eos_token_id=2
    )
    texts = [
        {"input_ids": tokens, "labels": tokens, "attention_mask": torch.ones_like(tokens)}
        for tokens in torch.randint(3, 512, (32, 64))
    ]
    arguments = TrainingArguments(
        folder,
        max_steps=20,
        logging_steps=10,
        eval_strategy="steps",
        eval_steps=20,
        bf16=True,
        report_to=[],
        disable_tqdm=True,
    )
    return Trainer(GPT2LMHeadModel(config), arguments, train_dataset=texts, eval_dataset=texts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make_trainer(folder).train()
