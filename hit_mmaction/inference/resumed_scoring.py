"""Scoring that does not run the model again on what a stopped run has scored."""

from collections.abc import Sequence
from typing import Any

from hit_mmaction.models.scoring_loop import Scored, Scorer
from hit_mmaction.runtime.journal import Journal
from hit_mmaction.structures.scene import Scene
from hit_mmaction.video.frames import MEMORY_SECONDS
from hit_mmaction.video.sampling import Sampling


class ResumedScorer(Scorer):
    """For one video's detected persons. Scores come from the journal while it has any.

    The model sees the last of the journal's stretches once more, to fill its memory of the past.
    """

    def __init__(self, network: Any, journal: Journal, sampling: Sampling) -> None:
        super().__init__(network)
        self._log = journal.log("scores")
        last_step = self._log.last_key[0] if self._log.last_key else 0
        # A pass may stand in for later ones, so the memory depends on passes before it too.
        reused = (MEMORY_SECONDS * sampling.fps + sampling.stretch_ticks) / sampling.step
        self._remember_from = last_step - getattr(network.roi_head, "memory_reach", 0) - reused
        self._repeats = 0  # stretches that the model still holds, and whose scores are out already

    def add(self, clips: Sequence[Any], samples: Sequence[Any]) -> list[Scored]:
        ready = []
        for clip, sample in zip(clips, samples, strict=True):
            scene = sample.scenes["detected"]
            if stored := self._log.replay(_key(scene)):
                ready.append(Scored("detected", scene, stored[0]))
                if scene.steps[-1] < self._remember_from:
                    continue
                self._repeats += 1
            ready += self._new(super().add([clip], [sample]))
        return ready

    def finish(self, video: str) -> list[Scored]:
        return self._new(super().finish(video))

    def _new(self, ready: list[Scored]) -> list[Scored]:
        new, self._repeats = ready[self._repeats :], max(self._repeats - len(ready), 0)
        for scored in new:
            self._log.record(_key(scored.scene), [scored.scores])
        return new


def _key(scene: Scene) -> list[int]:
    return [int(scene.steps[-1]), int(scene.frames[-1]), len(scene.persons)]
