"""The choice of a device, with a simulated GPU, and the threads of long work."""

import pytest
import torch
from table_models import circle
from threadpoolctl import threadpool_info, threadpool_limits

import gamla_core as gc
from gamla_core.numerics.devices import choose_device
from gamla_core.numerics.threads import one_blas_thread


@pytest.fixture
def card(monkeypatch):
    """Pretend that there is one GPU, whose kernels work or not."""

    def install(works):
        def ones(*size, dtype, device):
            if not works:
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice")
            return torch.zeros(size, dtype=dtype)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch, "ones", ones)

    return install


def test_auto_takes_a_card_that_works(card):
    card(works=True)
    assert choose_device("auto").type == "cuda"


def test_auto_falls_back_from_a_card_that_torch_was_not_built_for(card):
    card(works=False)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(gc.InputError, match=r"no kernel image[^\n]*choose cpu\.$"):
        choose_device("cuda")


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_curve_is_fitted_with_one_blas_thread_and_the_others_come_back():
    during = []
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        gc.Gamla(1).fit(circle(200), on_step=lambda step: during.extend(blas_threads()))
        assert set(during) <= {1} and blas_threads() == before


def test_overlapping_work_holds_the_limit_until_the_last_ends():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() <= {1}
        assert blas_threads() == before
