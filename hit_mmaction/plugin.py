"""Importing this repairs the stack and registers every component. Configs do so.

Components go in MMEngine's root registries, where both the mmaction and the mmdet scope find them.
"""

# ruff: noqa: E402, F401

from hit_mmaction.upstream import apply_repairs

apply_repairs()

import mmaction.models

from hit_mmaction.datasets import (
    ava_dataset,
    frame_datasets,
    stock_pipeline,
    transforms,
)
from hit_mmaction.engine import checkpoint_hook, feature_hook, memory_hook, optimizer, train_loop
from hit_mmaction.evaluation import metric
from hit_mmaction.models import registered
from hit_mmaction.models.backbones import k700
from hit_mmaction.runtime.threads import respect_cpu_limit

respect_cpu_limit()
