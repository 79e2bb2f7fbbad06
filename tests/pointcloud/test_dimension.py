import pytest
import torch

from gamla_core.pointcloud.dimension import principal_axes, signal_rank, white_noise


@pytest.mark.parametrize(("count", "size"), [(2000, 12), (100, 100), (60, 1000), (600, 300)])
def test_rank_and_noise_are_found_in_tall_square_and_wide_tables(count, size):
    random = torch.Generator().manual_seed(0)
    axes = torch.linalg.qr(torch.randn(size, 3, generator=random)).Q.T
    signal = torch.randn(count, 3, generator=random) * torch.tensor([10, 3, 0.9]) @ axes
    rows = (signal + 0.1 * torch.randn(count, size, generator=random)).double()
    deviations = principal_axes(rows, min(40, size))[1]
    assert white_noise(deviations, count, size) == pytest.approx(0.1, rel=0.08)
    assert signal_rank(deviations, count, size) == 3
