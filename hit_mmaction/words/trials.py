"""Testing words and examples on a labelled data set, with no checkpoint to train first."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from mmaction.registry import DATASETS
from mmengine.dist import is_main_process
from mmengine.registry import LOOPS
from mmengine.runner import Runner
from torch import Tensor

from hit_mmaction.engine.data import WholeVideos, keyframe_times, with_shared_settings
from hit_mmaction.engine.video_loops import HITTestLoop, unwrapped
from hit_mmaction.errors import InputError
from hit_mmaction.files import digest
from hit_mmaction.structures.action_names import name_key
from hit_mmaction.words.action_list import NONE, Actions, read_actions
from hit_mmaction.words.examples import main_person
from hit_mmaction.words.teaching import teach
from hit_mmaction.words.xclip_source import XCLIPSource


@LOOPS.register_module()
class HITTrialsLoop(HITTestLoop):
    """Makes the model anew for each trial, tests it, and gives the means of the figures.

    The run's checkpoint is X-CLIP's name or folder. Each of several trials leaves its results in a
    folder of its own.

    Args:
        actions: Phrases by class name, or their file's path from the data set's folder. By default
            the names themselves are used, and with False no words at all.
        examples: So many training videos of each class are shown. Their boxes are not used.
        draws: Trials, each with other examples.
        class_sets: A trial for each of these lists, with only its names and their videos.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict,
        evaluator: Any,
        actions: Actions | bool = True,
        examples: int = 0,
        draws: int = 1,
        class_sets: Sequence[Sequence[str]] = (),
    ) -> None:
        super().__init__(runner, dataloader, evaluator)
        self._source = XCLIPSource(runner._load_from)
        runner._load_from = None  # It is not the runner's kind of checkpoint.
        self._tested: Any = self.videos.dataset
        self._names = self._tested.labels.boxes.action_names
        if unknown := {name for names in class_sets for name in names} - set(self._names):
            raise InputError(f"class_sets names {min(unknown)!r}, which the labels do not have.")
        self._phrases = self._read(actions)
        self._trials = list(product(class_sets or [self._names], range(draws)))
        self._count = examples
        if examples:
            config = with_shared_settings({**dataloader["dataset"], "subset": "train"}, runner.cfg)
            self._training = WholeVideos(DATASETS.build(config))

    def run(self) -> dict:
        runner, network = self.runner, unwrapped(self.runner.model).eval()
        network.backbone.take(self._source.weights, self._source.name)
        network.roi_head.name_classes(self._names)
        figures = []
        for number, (names, draw) in enumerate(self._trials, 1):
            phrases = {name: own for name, own in self._phrases.items() if name in (*names, NONE)}
            shown = {name: self._examples(name, draw) for name in names if self._count}
            teach(network.roi_head, self._source, phrases, shown)
            videos = list(self.videos.videos)
            if len(names) < len(self._names):
                videos = sorted(self._showing(names).intersection(videos))
            folder = Path(runner.work_dir, f"trial_{number}" * (len(self._trials) > 1))
            for metric in self.evaluator.metrics:
                times = keyframe_times(self._tested)
                metric.use_labels(self._tested.labels, videos, str(folder), times)
            figures.append(super().run())
        table = pd.DataFrame(figures, index=range(1, len(figures) + 1)).T
        means = table.mean(axis=1)
        if len(figures) > 1 and is_main_process():
            text = table.assign(mean=means).to_string(float_format="%.2f")
            runner.logger.info(f"Each trial, and their mean:\n{text}")
        return means.to_dict()

    def _read(self, actions: Actions | bool) -> dict[str, list[str]]:
        if isinstance(actions, bool):
            return read_actions(dict.fromkeys(self._names, ())) if actions else {}
        if isinstance(actions, str | Path):
            actions = self._tested.root / actions
        given = {name_key(name): own for name, own in read_actions(actions).items()}
        if lacking := [name for name in self._names if name_key(name) not in given]:
            raise InputError(
                f"test_cfg.actions lacks the class {lacking[0]!r}. Add a phrase for it."
            )
        return {
            name: given[key] for name in (*self._names, NONE) if (key := name_key(name)) in given
        }

    def _showing(self, names: Sequence[str]) -> set[str]:
        boxes = self._tested.labels.boxes
        rows = pd.Series(boxes.action).isin(map(self._names.index, names)).to_numpy()
        return {boxes.video_names[video] for video in set(boxes.video[rows].tolist())}

    def _examples(self, name: str, draw: int) -> Tensor:
        """``[clips, C]``. A draw's first example is the same however many there are."""
        network, training = unwrapped(self.runner.model), self._training
        videos = self._showing([name]).intersection(training.videos)
        vectors = []
        for video in sorted(videos, key=lambda video: digest(draw, video)):
            items = map(training.dataset.__getitem__, training.videos[video])
            rows = torch.cat(
                [
                    main_person(network, item["inputs"], item["data_samples"].scenes["detected"])
                    for item in items
                ]
            )
            vectors += [rows.mean(0)] if len(rows) else []
            if len(vectors) == self._count:
                return torch.stack(vectors)
        raise InputError(f"{name} has only {len(vectors)} training videos. Ask for fewer examples.")
