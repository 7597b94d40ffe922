import importlib
import sys
from types import ModuleType

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.upstream import apply_repairs
from hit_mmaction.upstream.ops import provide_mmcv_ops

ROIS = torch.tensor([[1, 4.0, 6.0, 20.0, 18.0], [0, 3.0, 3.0, 9.0, 15.0]])


@pytest.fixture(scope="module")
def ops():
    apply_repairs()
    import mmcv.ops

    return mmcv.ops


@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_roi_align_of_a_ramp_is_its_value_at_each_bin_centre(ops, aligned, dtype):
    y, x = torch.meshgrid(torch.arange(12.0), torch.arange(12.0), indexing="ij")
    features = torch.stack([x + 2 * y, x + 2 * y + 10])[:, None].to(dtype)
    pooled = ops.RoIAlign((2, 4), spatial_scale=0.5, aligned=aligned)(features, ROIS)
    assert pooled.dtype == dtype
    for roi, result in zip(ROIS, pooled, strict=True):
        x1, y1, x2, y2 = roi[1:] * 0.5 - 0.5 * aligned
        xs = x1 + (x2 - x1) * (torch.arange(4) + 0.5) / 4
        ys = y1 + (y2 - y1) * (torch.arange(2) + 0.5) / 2
        torch.testing.assert_close(result[0], (xs + 2 * ys[:, None] + 10 * roi[0]).to(dtype))


def test_roi_align_gradient_equals_finite_differences(ops):
    features = torch.randn(2, 1, 6, 6, dtype=torch.float64, requires_grad=True)
    align = ops.RoIAlign((2, 3), spatial_scale=0.25)
    assert torch.autograd.gradcheck(lambda x: align(x, ROIS.double()), features)


def test_roi_align_without_boxes(ops):
    features = torch.randn(1, 3, 6, 6, requires_grad=True)
    pooled = ops.RoIAlign(2)(features, ROIS[:0])
    pooled.sum().backward()
    assert pooled.shape == (0, 3, 2, 2)
    assert not features.grad.any()


@given(st.lists(st.tuples(*[st.integers(1, 8)] * 4), max_size=12), st.sampled_from([0, 1]))
def test_nms_equals_greedy_suppression_over_pixel_sets(ops, places, offset):
    pixels = [
        {(i, j) for i in range(x, x + w + offset) for j in range(y, y + h + offset)}
        for x, y, w, h in places
    ]
    kept = []
    for index in reversed(range(len(places))):
        own = pixels[index]
        if all(len(own & pixels[k]) / len(own | pixels[k]) <= 0.25 for k in kept):
            kept.append(index)
    boxes = torch.tensor([[x, y, x + w, y + h] for x, y, w, h in places]).float().reshape(-1, 4)
    assert ops.nms(boxes, torch.arange(len(places)).float(), 0.25, offset)[1].tolist() == kept


def test_other_operators_say_what_they_need(ops):
    if hasattr(sys.modules["mmcv._ext"], "__file__"):
        pytest.skip("the compiled mmcv has them")
    with pytest.raises(NotImplementedError, match="compiled mmcv"):
        ops.RoIAlign(2, pool_mode="max")(torch.zeros(2, 1, 6, 6), ROIS)
    with pytest.raises(NotImplementedError, match="roi_pool_forward needs the compiled mmcv"):
        ops.RoIPool(2)(torch.zeros(2, 1, 6, 6), ROIS)


def test_a_full_mmcv_is_left_alone(monkeypatch, tmp_path):
    (tmp_path / "_ext.py").touch()
    package = ModuleType("mmcv")
    package.__path__ = [str(tmp_path)]
    monkeypatch.setitem(sys.modules, "mmcv", package)
    monkeypatch.setitem(sys.modules, "mmcv._ext", None)
    del sys.modules["mmcv._ext"]
    provide_mmcv_ops()
    assert importlib.import_module("mmcv._ext").__file__ == str(tmp_path / "_ext.py")
