"""A package that asks, when it is imported, whether there is a GPU."""

import torch

HAS_GPU = torch.cuda.is_available()
GPUS = torch.cuda.device_count()
