"""Chooses the processor, and runs the heads' heavy linear algebra on it."""

import ctypes
import functools
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from handful.errors import DeviceMemoryError, InputError

# Only PyTorch's own allocator has an error class for this. CUDA, its libraries and Metal have only words.
_OUT_OF_MEMORY = re.compile("out of memory|alloc(ation)?_failed|invalid buffer size", re.IGNORECASE)
_turn = threading.RLock()


@functools.cache
def resolve_device(name: str) -> str:
    """Turn "auto", "cpu" or a PyTorch device name into a device that works on this machine."""
    # Asking PyTorch costs seconds of import, so it is asked only where an NVIDIA driver is installed.
    if name == "cpu" or (name == "auto" and not has_gpu_driver()):
        return "cpu"
    import torch

    if name != "auto":
        if fault := _fault_of(name):
            raise InputError(f"--device {name} cannot be used ({fault}). Try --device cpu.")
        return name
    if not torch.cuda.is_available():
        return "cpu"
    if fault := _fault_of("cuda"):
        warnings.warn(
            f"PyTorch {torch.__version__} cannot use the GPU ({fault}), so the processor does the work. "
            "--device cpu skips this test.",
            stacklevel=1,
        )
        return "cpu"
    return "cuda"


def _fault_of(device: str) -> str | None:
    """Why `device` cannot compute. A GPU that PyTorch has no kernels for still holds and copies tensors."""
    import torch

    try:
        with _turn:
            (torch.ones(2, 2, device=device).exp() @ torch.ones(2, 2, device=device)).cpu()
    except (RuntimeError, AssertionError, ImportError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


@contextmanager
def using_device(device: str) -> Iterator[None]:
    """Surrounds all work on a GPU, and gives it to one thread at a time.

    Metal aborts the process if two threads call it, and on any GPU each thread would take memory of its own.
    """
    if device == "cpu":
        yield
        return
    with _turn:
        try:
            yield
        except RuntimeError as error:
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
            raise DeviceMemoryError(
                f"The GPU ({device}) ran out of memory. Close other programs that use it, "
                'or use the processor: --device cpu, or device="cpu" in Python.'
            ) from error


@functools.cache
def has_gpu_driver() -> bool:
    return any(map(_has_library, ("libcuda.so.1", "nvcuda.dll")))


def _has_library(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def _can_compute(device: str, *arrays: np.ndarray) -> bool:
    """Whether `device` is a GPU that has the arrays' type. Apple's have no float64."""
    return device != "cpu" and not (device.startswith("mps") and np.result_type(*arrays) == np.float64)


def inner_products(a: np.ndarray, b: np.ndarray, device: str = "cpu") -> np.ndarray:
    """Return `a @ b.T`."""
    if not _can_compute(device, a, b):
        products: np.ndarray = a @ b.T
        return products
    import torch

    with using_device(device):
        return np.asarray((torch.tensor(a, device=device) @ torch.tensor(b, device=device).T).cpu())


def inverse(matrix: np.ndarray, device: str = "cpu") -> np.ndarray:
    """Invert a positive definite matrix."""
    if not _can_compute(device, matrix):
        from scipy.linalg import lapack

        factor, failed = lapack.get_lapack_funcs("potrf", [matrix])(matrix.T, lower=True)
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        lower = lapack.get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)[0]
        return np.asarray(lower + np.tril(lower, -1).T)
    import torch

    with using_device(device):
        return np.asarray(torch.linalg.inv(torch.tensor(matrix, device=device)).cpu())
