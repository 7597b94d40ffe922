"""The text of a data set's config: what differs from a shipped recipe."""

import math
import pprint
from collections.abc import Sequence
from typing import Any

import numpy as np

from hit_mmaction.labels.starting_model import WEIGHTS_FILE
from hit_mmaction.structures.actions import ActionBoxes, Labels, TimedActions
from hit_mmaction.structures.grouping import group_ids
from hit_mmaction.structures.model_card import ModelCard

BASE_FILES = {
    "quick": ("quick_recipe.py",),
    "paper": ("paper_recipe.py", "slowfast_r50.py"),
}
MODULES_FOLDER = "_base_/modules"
_MAX_FPS = 31
_QUICK_RECIPE_SECONDS = 600  # J-HMDB's training videos, for which that schedule was chosen

_TEXT = """\
# Written by `hit import`. Settings here override those of the recipe in _base_/.
_base_ = {bases}

data_root = "{{{{ fileDirname }}}}"
work_dir = data_root + "/run"
classes = {classes}
{model}
dataset = dict(type="ImportedDataset", fits_boxes={fits_boxes})
train_dataloader = dict(dataset=dataset)
val_dataloader = dict(dataset=dataset)
test_dataloader = dict(dataset=dataset)
val_evaluator = test_evaluator = dict(type="HITMetric", protocols=["act"])
custom_hooks = [dict(type="HITMemoryHook"), dict(type="HITCheckpointHook", test_final=True)]

# For {seconds:,} s of labelled training video.
{schedule}
{more}"""
_NEW_MODEL = """\
sampling = dict(fps={fps:g})

# {why}
head = dict(num_classes=len(classes), classifier=dict(softmax_classes={softmax_classes}))
model = {model}
"""
_WITH_BOXES = """
# The path of each person's box and joints has a vote on what they do, and when.
model["roi_head"].update(movement_reach=24, trail_reach=24, pose_vote=0.5)
optim_wrapper = dict(paramwise_cfg=dict(pose_encoder_lr_mult=3))

# Most people in most frames do nothing, so a brief action would otherwise always score low.
model["roi_head"]["classifier"].update(action_odds=5)
"""
_NEW_MODELS = {
    "quick": "dict(roi_head=head)",
    "paper": 'dict(type="HITDetector", roi_head=dict(head, type="HITRoIHead", in_channels=2304))',
}
_EARLIER_MODEL = """\

# As the model to fine-tune has them.
load_from = data_root + "/{weights}"
sampling = {sampling}
entities = {entities}
model = {model}

# {why}
model["roi_head"]["num_classes"] = len(classes)
model["roi_head"]["classifier"].update(softmax_classes={softmax_classes}, no_action=True)
"""
_OWN_MODULES = """
__import__("sys").path.append(data_root + "/{folder}")
custom_imports = dict(imports={names})
"""
_PAPER_SCHEDULE = """\
iterations = {iterations:_}
optim_wrapper = dict(accumulative_counts=4)
train_cfg = dict(type="HITTrainLoop", max_iters=iterations, val_interval=iterations // 5)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.25, end=iterations // 20),
    dict(type="MultiStepLR", by_epoch=False, milestones=[iterations * 3 // 4], gamma=0.1),
]"""


def config_text(
    labels: Labels, recipe: str, card: ModelCard | None = None, modules: Sequence[str] = ()
) -> str:
    """A config for these labels, which fine-tunes a card's model and imports the user's modules."""
    names = _literal(["hit_mmaction.plugin", *modules])
    more = _OWN_MODULES.format(folder=MODULES_FOLDER, names=names) if modules else ""
    seconds = training_seconds(labels)
    loss = dict(
        why='A person does one thing at a time: a softmax over the classes and "no action".',
        softmax_classes="len(classes)",
    )
    # Videos from --negatives have neither boxes nor times, so they do not count.
    corrected = np.array([video.only_boxed for video in labels.videos.values()], bool)
    labelled = np.append(labels.boxes.video, labels.timed.video).astype(int)
    is_corrected = bool(corrected.any() and corrected[labelled].all())
    if _actions_go_together(labels) or (is_corrected and card and _has_only_sigmoids(card)):
        loss = dict(why="A person may do several things at once: a sigmoid for each class.")
        loss["softmax_classes"] = "0"
    if card is None:
        model = _NEW_MODEL.format(fps=_fps(labels), model=_NEW_MODELS[recipe], **loss)
        # Trails need drawn boxes that say who acts, so times and corrections get none.
        model += _WITH_BOXES * (recipe == "quick" and not labels.timed_videos)
    else:
        model = _EARLIER_MODEL.format(weights=WEIGHTS_FILE, **_card_settings(card), **loss)
    return _TEXT.format(
        bases=_literal([f"_base_/{name}" for name in BASE_FILES[recipe]]),
        classes=_literal(list(labels.boxes.action_names)),
        model=model,
        # The boxes of corrections are the earlier model's, whose style it has already.
        fits_boxes=not (is_corrected and card),
        seconds=seconds,
        schedule=_schedule(recipe, seconds),
        more=more,
    )


def training_seconds(labels: Labels) -> int:
    """How many seconds of the training videos hold a labelled frame."""
    total = 0
    for name in labels.subsets["train"]:
        times, frames = labels.videos[name].times, labels.videos[name].labelled_frames
        assert times is not None
        total += len(np.unique((times if frames is None else times[frames]).astype(int)))
    return total


def _schedule(recipe: str, seconds: int) -> str:
    if recipe == "paper":
        # The shipped configs for J-HMDB and UCF101-24 take 12 to 30 passes for each second.
        passes = np.clip(round(12 * seconds, -3), 4_000, 200_000)
        return _PAPER_SCHEDULE.format(iterations=int(passes))
    factor = np.clip(round(seconds / _QUICK_RECIPE_SECONDS, 1), 0.5, 20)
    return f"train_cfg = dict(max_iters=round({factor:g} * _base_.train_cfg.max_iters))"


def _fps(labels: Labels) -> float:
    """The videos' usual rate. A high one is divided, so that a clip still spans an action."""
    clocks = [video.times for video in labels.videos.values() if video.times is not None]
    rates = []
    for steps in (np.diff(times) for times in clocks if times[-1] > 0):
        # A gap in a recording is no part of its rate.
        steps = steps[steps <= max(1, 4 * np.median(steps))]
        rates += [1 / steps.mean()] if steps.any() else []
    rates.sort()
    rate = rates[len(rates) // 2] if rates else 30.0
    return float(f"{rate / math.ceil(rate / _MAX_FPS):.4g}")


def _actions_go_together(labels: Labels) -> bool:
    """Whether one person may do two things at once. Corrections always say who does each."""
    timed = labels.timed_videos
    unboxed = (spans for name, spans in timed.items() if not labels.videos[name].only_boxed)
    return _has_several_actions(labels.boxes) or any(map(_overlap, unboxed))


def _has_only_sigmoids(card: ModelCard) -> bool:
    """A few corrections are no evidence that such a model's actions exclude each other."""
    classifier = card.model["roi_head"].get("classifier", {})
    default = 0 if classifier.get("type") == "PhraseClassifier" else None
    return classifier.get("softmax_classes", default) == 0


def _has_several_actions(boxes: ActionBoxes) -> bool:
    boxes = boxes.take(boxes.action >= 0)
    person = group_ids(boxes.video, boxes.frame, *boxes.xyxy.T)
    return bool(group_ids(person, boxes.action).max(initial=0) > person.max(initial=0))


def _overlap(spans: TimedActions) -> bool:
    """Whether two actions go on at once, which may be one person's."""
    reached: dict[int, int] = {}
    for _, action, first, stop in spans.take(spans.first.argsort()).rows():
        if any(end > first for other, end in reached.items() if other != action):
            return True
        reached[action] = max(reached.get(action, 0), stop)
    return False


def _card_settings(card: ModelCard) -> dict[str, str]:
    head = {"classifier": {}, **card.model["roi_head"]}
    model = {"_delete_": True, **card.model, "roi_head": head}
    if model.get("close_ups"):
        # The mean of a crop and its mirror image cannot tell left from right. No weight has a
        # shape that depends on it.
        model["close_ups"] = {**model["close_ups"], "second_look": False}
    settings = dict(sampling=card.sampling, entities=card.entities, model=model)
    return {name: _literal(value) for name, value in settings.items()}


def _literal(value: Any) -> str:
    """Python for plain data. MMEngine would substitute ``{{ ... }}``, even inside a string."""
    text = pprint.pformat(value, indent=4, width=96, compact=True, sort_dicts=False)
    if "\n" in text:
        text = f"{text[0]}\n {text[1:-1]},\n{text[-1]}"
    else:
        text = pprint.pformat(value, width=96, sort_dicts=False)
    return text.replace("{{", r"{\x7b")
