"""What each framework's CUDA build needs in order to run over the simulator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    """One framework's environment. The pins need Python 3.11 or later."""

    packages: tuple[str, ...]
    """Every package that the environment needs, so install them with `--no-deps`."""

    standins: tuple[str, ...] = ()
    """Files in the build's `tests/standins`, to preload after `libguard.so`."""

    variables: Mapping[str, str] = field(default_factory=dict)
    """To set over the simulator only."""

    source: Literal["pypi", "conda-forge"] = "pypi"


# Shared between environments, so that each is downloaded once.
_NUMPY = "numpy==2.4.6"
_NVRTC = "nvidia-cuda-nvrtc==13.5.79"
_NVVM = "nvidia-nvvm==13.5.79"
_PATHFINDER = "cuda-pathfinder==1.10.2"
_RUNTIME = "nvidia-cuda-runtime==13.5.76"
_TYPING = "typing-extensions==4.16.0"

RECIPES: Mapping[str, Recipe] = {
    "numba": Recipe(
        packages=(
            "numba-cuda==0.30.4",
            "numba==0.68.1",
            "llvmlite==0.50.0",
            "cuda-bindings==13.5.1",
            "cuda-core==1.3.1",
            "nvidia-cuda-cccl==13.3.5.0.6",
            "nvidia-nvjitlink==13.5.79",
            "packaging==26.4",
            _NUMPY,
            _NVRTC,
            _NVVM,
            _PATHFINDER,
            _RUNTIME,
        ),
    ),
    # Without cuBLAS, cuDNN and the other libraries of `jax[cuda13]`, none of which can run here.
    "jax": Recipe(
        packages=(
            "jax==0.10.2",
            "jaxlib==0.10.2",
            "jax-cuda13-pjrt==0.10.2",
            "jax-cuda13-plugin==0.10.2",
            "ml-dtypes==0.7.0",
            "opt-einsum==3.4.0",
            "scipy==1.17.1",
            "nvidia-cuda-nvcc==13.5.37",
            "diffrax==0.7.0",
            "equinox==0.13.8",
            "jaxtyping==0.3.11",
            "lineax==0.0.8",
            "optimistix==0.0.11",
            "wadler-lindig==0.1.8",
            _NUMPY,
            _NVVM,
            _TYPING,
        ),
        standins=("libcudart.so.13", "libcudnn.so.9", "libnvidiactl_standin.so"),
        variables={
            "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
            # A graph's conditional nodes are steered by kernels, which the simulator does not run.
            "XLA_FLAGS": "--xla_gpu_enable_command_buffer=-CONDITIONAL,-WHILE",
        },
    ),
    # Without Triton, which only `torch.compile` needs. PyTorch links NVIDIA's libraries below.
    "torch": Recipe(
        packages=(
            "torch==2.11.0",
            "filelock==4.7.0",
            "fsspec==2026.9.0",
            "jinja2==3.1.6",
            "markupsafe==3.0.4",
            "mpmath==1.3.0",
            "networkx==3.6.1",
            "sympy==1.14.0",
            "nvidia-cublas==13.1.0.3",
            "nvidia-cuda-cupti==13.0.85",
            "nvidia-cuda-nvrtc==13.0.88",
            "nvidia-cuda-runtime==13.0.96",
            "nvidia-cudnn-cu13==9.19.0.56",
            "nvidia-cufft==12.0.0.61",
            "nvidia-cufile==1.15.1.6",
            "nvidia-curand==10.4.0.35",
            "nvidia-cusparse==12.6.3.3",
            "nvidia-cusparselt-cu13==0.8.0",
            "nvidia-nccl-cu13==2.28.9",
            "nvidia-nvjitlink==13.0.88",
            "nvidia-nvshmem-cu13==3.4.5",
            _NUMPY,
            _TYPING,
        ),
        standins=("libcudart_standin.so",),
    ),
    "cupy": Recipe(
        packages=("cupy-cuda13x==14.2.0", _NUMPY, _NVRTC, _PATHFINDER, _RUNTIME),
        standins=("libcudart_redirect.so",),
    ),
}
