"""No GPU is needed: PyTorch's tensors are made on the processor, whichever device is asked for."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from handful.autoencoders import Autoencoder
from handful.errors import DeviceMemoryError, InputError
from handful.runtime import devices
from handful.runtime.devices import inner_products, inverse, resolve_device, using_device

MATRIX = np.float32([[2, 1], [1, 3]])


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    ones, tensor = torch.ones, torch.tensor

    def made(values, device):
        if device == "mps" and values.dtype == np.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        return tensor(values)

    monkeypatch.setattr(devices, "has_gpu_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))
    monkeypatch.setattr(torch, "tensor", made)
    resolve_device.cache_clear()
    yield
    resolve_device.cache_clear()


def failing(error):
    def fail(*arguments, **options):
        raise error

    return fail


def test_auto_takes_a_gpu_that_computes():
    assert resolve_device("auto") == "cuda"


def test_a_gpu_without_kernels_is_passed_over_or_refused(monkeypatch):
    error = RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")
    monkeypatch.setattr(torch.Tensor, "exp", failing(error))
    with pytest.warns(UserWarning, match="no kernel image"):
        assert resolve_device("auto") == "cpu"
    with pytest.raises(InputError, match=r"on the device\)\. Try --device cpu"):
        resolve_device("cuda")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_apples_gpu_keeps_each_precision(dtype):
    matrix, tolerance = MATRIX.astype(dtype), 10 * np.finfo(dtype).eps
    np.testing.assert_allclose(inverse(matrix, "mps"), np.linalg.inv(matrix), tolerance, strict=True)
    np.testing.assert_array_equal(inner_products(matrix, matrix, "mps"), matrix @ matrix.T, strict=True)


@pytest.mark.parametrize("work", [inverse, lambda matrix, device: inner_products(matrix, matrix, device)])
def test_no_second_thread_can_enter_while_one_uses_the_gpu(monkeypatch, work):
    tensor, entered = torch.tensor, []

    def watched(values, device):
        with ThreadPoolExecutor(1) as other:
            entered.append(other.submit(devices._turn.acquire, blocking=False).result())
        return tensor(values, device)

    monkeypatch.setattr(devices, "_turn", threading.RLock())
    monkeypatch.setattr(torch, "tensor", watched)
    work(MATRIX, "mps")
    assert set(entered) == {False}


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)"),
    ],
)
def test_running_out_of_memory_is_a_message_wherever_it_happens(monkeypatch, error):
    monkeypatch.setattr(torch, "tensor", failing(error))
    monkeypatch.setattr("handful.autoencoders.trainer._train", failing(error))
    for work in (
        lambda: inverse(MATRIX, "cuda"),
        lambda: inner_products(MATRIX, MATRIX, "cuda"),
        lambda: Autoencoder(2, device="auto").fit(MATRIX),
    ):
        with pytest.raises(DeviceMemoryError, match="--device cpu"):
            work()


def test_the_command_reports_a_full_gpu(command, digit_folders, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "tensor", failing(torch.OutOfMemoryError("CUDA out of memory.")))
    code, _, said = command(
        "fit", digit_folders / "train", "-o", tmp_path / "m", "--no-pretrained", "--device", "cuda"
    )
    assert code == 1 and "Error: The GPU (cuda) ran out of memory" in said


def test_another_error_is_not_put_down_to_memory():
    with pytest.raises(RuntimeError, match="shapes"), using_device("cuda"):
        raise RuntimeError("shapes cannot be multiplied")
