"""Training by iterations or by epochs."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from mmengine.dataset import InfiniteSampler
from mmengine.hooks import CheckpointHook
from mmengine.registry import LOOPS
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop, Runner

from hit_mmaction.engine.data import with_shared_settings

_SECONDS_BETWEEN_SAVES = 300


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
    """``IterBasedTrainLoop`` for our data sets, which resumes at once.

    It also saves a checkpoint when Ctrl-C or SIGTERM stops it, and every five minutes for a kill.
    """

    _is_updating = _must_stop = False

    def run(self) -> Any:
        sampler = self.dataloader.sampler
        if self._iter and isinstance(sampler, InfiniteSampler):
            # MMEngine would load every batch up to here again. Skipping their indices is enough.
            sampler.seed = self.runner.seed
            done = self._iter * self.dataloader.batch_size
            sampler.indices = islice(sampler._indices_of_rank(), done, None)
            self.dataloader_iterator = chain(repeat(None, self._iter), self.dataloader)
        self._saved_iter, self._saved_time = self._iter, time.monotonic()
        with self._stopping_between_updates():
            try:
                return super().run()
            except KeyboardInterrupt:
                self._save()
                self.runner.logger.warning(f"Stopped after iteration {self._iter}. Use --resume.")
                raise

    def run_iter(self, data_batch: Any) -> None:
        super().run_iter(data_batch)
        self._is_updating = False
        if self._must_stop:
            raise KeyboardInterrupt
        if time.monotonic() - self._saved_time > _SECONDS_BETWEEN_SAVES:
            self._save(timed=True)

    def _save(self, *, timed: bool = False) -> None:
        self._saved_time = time.monotonic()
        if self._iter == self._saved_iter:
            return
        for hook in self.runner.hooks:
            # Where none is ever deleted, timed ones would fill the disk.
            if isinstance(hook, CheckpointHook) and (hook.max_keep_ckpts > 0 or not timed):
                last = Path(hook.last_ckpt or "")
                if last.name != hook.filename_tmpl.format(self._iter) or not last.is_file():
                    meta = dict(epoch=self._epoch, iter=self._iter)
                    hook._save_checkpoint_with_step(self.runner, self._iter, meta)
        self._saved_iter = self._iter

    @contextmanager
    def _stopping_between_updates(self) -> Iterator[None]:
        """Turn both signals into ``KeyboardInterrupt``, but never in the middle of an update."""

        def stop(number: int, _: object) -> None:
            if self._must_stop and number == signal.SIGTERM:
                return  # It may come again while the checkpoint is written.
            self._must_stop = True
            if hasattr(signal, "SIGCHLD"):  # Torch would raise, as the loader's workers stop too.
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            if not self._is_updating:
                raise KeyboardInterrupt

        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
        heeded = [n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)]
        before = {number: signal.signal(number, stop) for number in heeded}
        hook = self.runner.optim_wrapper.optimizer.register_step_pre_hook(
            lambda *_: setattr(self, "_is_updating", True)
        )
        try:
            yield
        finally:
            hook.remove()
            for number, handler in before.items():
                signal.signal(number, handler)
