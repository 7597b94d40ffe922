"""Training's memory: shared between ranks, and kept in checkpoints."""

from typing import Any

from mmengine.dist import all_gather_object, get_world_size
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from hit_mmaction.engine.video_loops import unwrapped

_KEY = "hit_memory"


@HOOKS.register_module()
class HITMemoryHook(Hook):
    """Gives every rank the same bank, and lets a resumed run carry on with it."""

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if get_world_size() == 1:
            return
        head = unwrapped(runner.model).roi_head
        # Every rank writes all ranks' entries, its own too, in the same order.
        for written in all_gather_object(head.last_written):
            for video, entries in written:
                head.bank.write(video, entries)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if "optimizer" in checkpoint:
            checkpoint[_KEY] = unwrapped(runner.model).roi_head.bank.state_dict()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        # Only a resumed run: other data could have videos of the same names.
        if runner._resume and _KEY in checkpoint:
            unwrapped(runner.model).roi_head.bank.load_state_dict(checkpoint.pop(_KEY))
