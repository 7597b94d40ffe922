"""The smallest project that MMAction2's train and test tools can run: fit y = 3x."""

import torch
from mmengine.evaluator import BaseMetric
from mmengine.model import BaseModel
from mmengine.registry import DATASETS, METRICS, MODELS

from hit_mmaction.upstream import apply_repairs

apply_repairs()


@DATASETS.register_module()
class Points(torch.utils.data.Subset):
    def __init__(self, count):
        super().__init__([{"x": torch.tensor([float(x)])} for x in range(count)], range(count))


@MODELS.register_module()
class Slope(BaseModel):
    def __init__(self):
        super().__init__()
        self.slope = torch.nn.Parameter(torch.zeros(1))

    def forward(self, x, mode):
        y = self.slope * x
        return {"loss": (y - 3 * x).square().mean()} if mode == "loss" else y[:, 0].tolist()


@METRICS.register_module()
class Total(BaseMetric):
    def process(self, _batch, predictions):
        self.results.extend(predictions)

    def compute_metrics(self, results):
        return {"total": sum(results)}
