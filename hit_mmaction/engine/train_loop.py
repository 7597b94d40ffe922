"""Training by iterations or by epochs."""

from itertools import chain, islice, repeat
from typing import Any

from mmengine.dataset import InfiniteSampler
from mmengine.registry import LOOPS
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop, Runner

from hit_mmaction.engine.data import with_shared_settings


class SharesSettings:
    """Gives the training set the settings at the top of the config."""

    def __init__(self, runner: Runner, dataloader: Any, **kwargs: Any) -> None:
        if isinstance(dataloader, dict) and isinstance(dataloader["dataset"], dict):
            dataset = with_shared_settings(dataloader["dataset"], runner.cfg)
            dataloader = {**dataloader, "dataset": dataset}
        super().__init__(runner, dataloader, **kwargs)  # type: ignore[call-arg]


@LOOPS.register_module()
class HITEpochTrainLoop(SharesSettings, EpochBasedTrainLoop):
    """``EpochBasedTrainLoop`` for our data sets. It needs ``DefaultSampler``."""


@LOOPS.register_module()
class HITTrainLoop(SharesSettings, IterBasedTrainLoop):
    """``IterBasedTrainLoop`` for our data sets, which resumes at once."""

    def run(self) -> Any:
        sampler = self.dataloader.sampler
        if self._iter and isinstance(sampler, InfiniteSampler):
            # MMEngine would load every batch up to here again. Skipping their indices is enough.
            sampler.seed = self.runner.seed
            done = self._iter * self.dataloader.batch_size
            sampler.indices = islice(sampler._indices_of_rank(), done, None)
            self.dataloader_iterator = chain(repeat(None, self._iter), self.dataloader)
        return super().run()
