"""Chooses the processor, and runs the heads' heavy linear algebra on it."""

import ctypes
import functools

import numpy as np

from handful.errors import InputError


@functools.cache
def resolve_device(name: str) -> str:
    """Turn "auto", "cpu" or a PyTorch device name into a device that works on this machine."""
    # Asking PyTorch costs seconds of import, so it is asked only where an NVIDIA driver is installed.
    if name == "cpu" or (name == "auto" and not any(map(_has_library, ("libcuda.so.1", "nvcuda.dll")))):
        return "cpu"
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"--device {name} cannot be used ({cause}). Try --device cpu.") from error
    return name


def _has_library(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def inner_products(a: np.ndarray, b: np.ndarray, device: str = "cpu") -> np.ndarray:
    """Return `a @ b.T`."""
    if device == "cpu":
        return np.asarray(a @ b.T)
    import torch

    return np.asarray((torch.tensor(a, device=device) @ torch.tensor(b, device=device).T).cpu())


def inverse(matrix: np.ndarray, device: str = "cpu") -> np.ndarray:
    """Invert a positive definite matrix."""
    if device == "cpu":
        from scipy.linalg import lapack

        factor, failed = lapack.get_lapack_funcs("potrf", [matrix])(matrix.T, lower=True)
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        lower = lapack.get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)[0]
        return np.asarray(lower + np.tril(lower, -1).T)
    import torch

    return np.asarray(torch.linalg.inv(torch.tensor(matrix, device=device)).cpu())
