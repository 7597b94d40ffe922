"""HIT as the RoI head of MMAction2's spatio-temporal detector."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.model import BaseModule
from mmengine.registry import MODELS
from mmengine.structures import BaseDataElement, InstanceData
from torch import Tensor, nn

from hit_mmaction.errors import InputError
from hit_mmaction.models.batching import Group, HeadInputs, batch_groups, steps_in_reach
from hit_mmaction.models.classifier import ActionClassifier
from hit_mmaction.models.feature_input import FeatureInput
from hit_mmaction.models.features.pooled import PooledScene
from hit_mmaction.models.features.regions import Pass, Regions
from hit_mmaction.models.features.roi_pooling import pool_rois
from hit_mmaction.models.interaction.stream import UNITS
from hit_mmaction.models.interaction.transformer import STREAMS, InteractionTransformer
from hit_mmaction.models.memory import Entry, MemoryBank, scene_entries
from hit_mmaction.models.movement import CHANNELS as MOVEMENT_CHANNELS
from hit_mmaction.models.movement import in_sight
from hit_mmaction.models.person_sampler import PersonSampler, draw_actors
from hit_mmaction.models.pose_encoder import PoseEncoder
from hit_mmaction.models.posture import CUES
from hit_mmaction.models.scoring_loop import MemoryQueue
from hit_mmaction.models.trail_encoder import TrailEncoder
from hit_mmaction.models.trails import trails_of
from hit_mmaction.structures.scene import Scene

# One clip's pooled scenes, by where their person boxes came from: "labelled" or "detected".
PooledClip = dict[str, PooledScene]


@MODELS.register_module()
class HITRoIHead(BaseModule):
    """Classifies each person from other persons, objects, hands, pose and memory.

    Each data sample carries ``scenes``, which ``PackStretch`` or ``WithEntities`` puts there.

    Args:
        in_channels: ``C``, the channels of all the backbone's outputs together.
        num_classes: Actions, with no background class.
        featmap_stride: Pixels in a cell of the backbone's maps.
        channels: ``D``, the inner width.
        num_layers: ``L``.
        memory_reach: ``S``, in steps before and after the keyframe.
        memory_persons: The most that a step holds.
        movement_reach: Also classify each person by how their box and joints move, within so many
            steps. The paper's model, with 0, does not.
        edge_aware: A box that the frame's edge cuts short is no movement, and someone who is mostly
            out of the picture gets low scores. Otherwise leaving can look like falling.
        posture: Add the cues of ``describe_posture`` to movement, as a person's last channels.
        trail_reach: The pose encoder sees each person's joints and box within so many steps, or
            within ``movement_reach`` if that is less. The paper's, with None, sees one pose.
        pose_vote: Above 0, the pose encoder learns from a classifier and a loss of its own, and
            that classifier has this share in the logits of testing.
        streams: ``"rgb"``, ``"pose"``, both, or neither for the bare backbone and classifier.
        units: Any of ``"person"``, ``"object"``, ``"hand"`` and ``"memory"``.
        ima: Whether the streams use intra-modality aggregation.
        late_fusion: Fuse after temporal interaction rather than before it.
        dropout: In the streams and the fusion neck.
        centred: Subtract the training persons' mean from RoI features and from movement.
        feature_dropout: On those. Cached features have no other augmentation.
        fusion: The neck's config; ``AFM`` by default.
        pose_encoder: Its config; ``PoseEncoder`` by default, or ``TrailEncoder`` for trails.
        classifier: Its config; ``ActionClassifier`` by default.
        sampler: Options of ``PersonSampler``.
        train_cfg: Unused. MMDetection's ``FastRCNN`` passes it.
        test_cfg: Likewise.

    Attributes:
        class_names: What ``name_classes`` was given.
        bank: Training's memory. Testing has its own, in ``MemoryQueue``.
        memory_fades: Whether its entries grow stale, as they do while the backbone learns.
        last_written: What the latest training step added to it, by video, for other ranks.
    """

    with_bbox = True  # MMDetection's detectors ask.

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        featmap_stride: int = 16,
        channels: int = 1024,
        num_layers: int = 2,
        memory_reach: int = 30,
        memory_persons: int = 5,
        movement_reach: int = 0,
        edge_aware: bool = False,
        posture: bool = False,
        trail_reach: int | None = None,
        pose_vote: float = 0.0,
        streams: Sequence[str] = STREAMS,
        units: Sequence[str] = UNITS,
        ima: bool = True,
        late_fusion: bool = False,
        dropout: float = 0.2,
        centred: bool = False,
        feature_dropout: float = 0.0,
        fusion: Mapping[str, Any] | None = None,
        pose_encoder: Mapping[str, Any] | None = None,
        classifier: Mapping[str, Any] | None = None,
        sampler: Mapping[str, Any] | None = None,
        train_cfg: object = None,
        test_cfg: object = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.num_classes = in_channels, num_classes
        self.featmap_stride = featmap_stride
        if posture and not movement_reach:
            raise InputError("The head's posture cues need a movement_reach, such as 40.")
        if not 0 <= pose_vote <= 1:
            raise InputError(f"The head's pose_vote is {pose_vote}. Give a share, from 0 to 1.")
        if trail_reach is not None and trail_reach < 0:
            raise InputError(f"The head's trail_reach is {trail_reach}. Give 0 or more, or None.")
        # A scene's surroundings end at the reach of movement.
        self.trail_reach = None if trail_reach is None else min(trail_reach, movement_reach)
        movement_channels = MOVEMENT_CHANNELS + posture * len(CUES) if movement_reach else 0
        self.feature_input = FeatureInput(in_channels, centred=centred, dropout=feature_dropout)
        self.movement_input = FeatureInput(
            movement_channels, centred=centred, dropout=feature_dropout
        )
        self.memory_reach, self.memory_persons = memory_reach, memory_persons
        self.movement_reach, self.edge_aware = movement_reach, edge_aware
        self.movement_channels, self.posture = movement_channels, posture
        self.remembers = bool(streams and num_layers and "memory" in units)
        self.pose_encoder = self.interaction = neck = None
        if "pose" in streams:
            encoder = PoseEncoder if trail_reach is None else TrailEncoder
            self.pose_encoder = _build(encoder, pose_encoder, out_channels=channels)
        if len(streams) > 1:
            neck = _build("AFM", fusion, channels=channels, dropout=dropout)
        if streams:
            self.interaction = InteractionTransformer(
                in_channels,
                fusion=neck,
                channels=channels,
                num_layers=num_layers,
                reach=memory_reach,
                streams=streams,
                units=units,
                ima=ima,
                late_fusion=late_fusion,
                dropout=dropout,
            )
        width = in_channels + movement_channels
        self.classifier = _build(
            ActionClassifier, classifier, in_channels=width, num_classes=num_classes
        )
        self.pose_vote, self.pose_classifier = pose_vote, None
        if pose_vote and "pose" in streams:
            # Any classifier may stand here, and only a call tells how many logits it gives.
            num_logits = self.classifier(torch.zeros(0, width)).shape[1]
            self.pose_classifier = nn.Linear(channels, num_logits)
        self.class_names: tuple[str, ...] = ()
        self.register_buffer("_anchor", torch.zeros(0), persistent=False)
        self.sampler = PersonSampler(**(sampler or {}))
        self.bank, self.memory_fades = MemoryBank(), True
        self.last_written: list[tuple[str, dict[int, Entry]]] = []

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    def name_classes(self, names: Sequence[str]) -> None:
        """Give the classifier the actions' names, if it takes them, before weights are loaded."""
        if len(names) != self.num_classes:
            raise InputError(
                f"The labels have {len(names)} classes, and the head {self.num_classes}. "
                "Set model.roi_head.num_classes to match."
            )
        if tuple(names) != self.class_names and hasattr(self.classifier, "name_classes"):
            self.classifier.name_classes(list(names))
        self.class_names = tuple(names)

    def forward(self, inputs: HeadInputs, *, past_only: bool = False) -> Tensor:
        """``[P, ...]`` logits. ``past_only`` hides the memory of later steps."""
        logits, of_pose = self.separate_logits(inputs, past_only=past_only)
        return logits if of_pose is None else logits + self.pose_vote * (of_pose - logits)

    def separate_logits(
        self, inputs: HeadInputs, *, past_only: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        """The classifier's logits, and the pose classifier's if there is one."""
        inputs = inputs.with_features(self.feature_input)
        persons, poses, of_pose = inputs.persons, None, None
        if self.pose_encoder is not None:
            given = (
                (inputs.keypoints, inputs.boxes) if self.trail_reach is None else (inputs.trails,)
            )
            poses = self.pose_encoder(*given)
            if self.pose_classifier is not None:
                of_pose, poses = self.pose_classifier(poses).float(), poses.detach()
        if self.interaction is not None:
            keys = inputs.keys(self.memory_reach, past_only=past_only)
            persons = persons + self.interaction(poses, keys)
        if self.movement_reach:
            persons = torch.cat([persons, self.movement_input(inputs.movement)], 1)
        return self.classifier(persons), of_pose

    def batch(self, groups: Sequence[Group], bank: MemoryBank) -> HeadInputs:
        """``batch_groups``, with the trails that this head takes."""
        inputs = batch_groups(groups, bank)
        if self.trail_reach is None:
            return inputs
        scenes = (part.scene for group in groups for part in group.scenes)
        trails = [trails_of(s, self.trail_reach, edge_aware=self.edge_aware) for s in scenes]
        joined = torch.from_numpy(np.concatenate(trails))
        return inputs._replace(trails=joined.to(inputs.persons.device, non_blocking=True))

    def probabilities(self, inputs: HeadInputs, *, past_only: bool = False) -> Tensor:
        """``[P, num_classes]``."""
        return self.classifier.probabilities(self(inputs, past_only=past_only))

    def extract(self, pathways: Sequence[Tensor], regions: Pass) -> Tensor:
        """``[N, C]`` features of a pass's boxes, from its ``[channels, T, H, W]`` maps."""
        if any(maps.ndim != 4 for maps in pathways):
            raise InputError(
                "A backbone must give [batch, channels, T, H, W] maps, with all 5 axes."
            )
        if (channels := sum(len(maps) for maps in pathways)) != self.in_channels:
            raise InputError(f"The backbone gives {channels} channels. Set in_channels to that.")
        windows, boxes = (
            torch.from_numpy(array).to(pathways[0].device, non_blocking=True)
            for array in (regions.windows, regions.boxes)
        )
        counts = regions.counts.tolist()
        return pool_rois(pathways, windows, boxes, counts, stride=self.featmap_stride)

    def pool(
        self, x: Tensor | Sequence[Tensor], data_samples: Sequence[BaseDataElement]
    ) -> list[PooledClip]:
        """Pool each sample's scenes from the backbone's ``[batch, channels, T, H, W]`` outputs."""
        clips = []
        for *pathways, sample in zip(*as_pathways(x), data_samples, strict=True):
            regions = Regions(scenes_of(sample))
            features = self.extract(pathways, next(regions.passes()))
            clips.append(self.attach(regions, features))
        return clips

    def attach(self, regions: Regions, features: Tensor) -> PooledClip:
        """A clip's scenes with their ``[N, C]`` features, and the movement that this head takes."""
        return regions.attach(
            features, self.movement_reach, edge_aware=self.edge_aware, posture=self.posture
        )

    def loss(self, x: Any, _proposals: object, data_samples: Sequence[BaseDataElement]) -> dict:
        """The losses of a batch, as ``FastRCNN`` asks for them."""
        return self.pooled_loss(self.pool(x, data_samples))

    def predict(
        self, x: Any, _proposals: object, data_samples: Sequence[BaseDataElement], **_: object
    ) -> list[InstanceData]:
        """The results of a batch of whole videos, as ``FastRCNN`` asks for them."""
        return self.pooled_predict(self.pool(x, data_samples), data_samples)

    def pooled_loss(self, clips: Sequence[PooledClip]) -> dict[str, Tensor]:
        """The losses of a batch, whose persons are then written to the bank."""
        groups, written = [], []
        for clip in clips:
            pooled = self.sampler.choose_scene(clip)
            own = self.entries(pooled)
            written.append((pooled.scene.video, own))
            scenes = [self.sampler.thin(pooled)]
            steps = steps_in_reach(scenes, self.memory_reach)
            memory = self.bank.read(pooled.scene.video, steps)
            memory.update((step, entry) for step, entry in own.items() if step in steps)
            groups.append(Group(scenes, memory))

        inputs = self.batch(groups, self.bank)
        self.feature_input.observe(inputs.persons)
        self.movement_input.observe(inputs.movement)
        logits, of_pose = self.separate_logits(inputs)
        drawn = [group.scenes[0].scene for group in groups]
        persons = [scene.persons for scene in drawn]
        trained = np.flatnonzero(np.concatenate([part.trained for part in persons]))
        targets = np.concatenate([part.targets for part in persons])[trained]
        if targets.shape[1] != self.num_classes:
            raise InputError(
                f"The labels have {targets.shape[1]} classes, and the head {self.num_classes}. "
                "Set model.roi_head.num_classes to match."
            )
        if any(scene.somebody is not None for scene in drawn):
            said = self.classifier.probabilities(logits).detach().float().cpu().numpy()
            parts = np.split(said, np.cumsum([len(part) for part in persons])[:-1])
            targets = np.concatenate([*map(draw_actors, drawn, parts)])[trained]
        rows, wanted = (
            torch.from_numpy(array).to(logits.device, non_blocking=True)
            for array in (trained, targets)
        )
        losses = self.classifier.loss(logits[rows], wanted)
        if of_pose is not None:
            # Beside RoI features, which fit the training videos much sooner, it would learn little.
            own_losses = self.classifier.loss(of_pose[rows], wanted)
            losses |= {f"{name}_of_pose": loss for name, loss in own_losses.items()}
        self._remember(written, sum(loss.item() for loss in losses.values()))
        return losses

    def pooled_predict(
        self, clips: Sequence[PooledClip], data_samples: Sequence[BaseDataElement]
    ) -> list[InstanceData]:
        """Results for clips that are each a whole video, and so their own memory."""
        if self.remembers and any(sample.get("part_of_video") for sample in data_samples):
            raise InputError(
                "HIT needs the memory of neighbouring keyframes, which this loop does not fill. "
                "Set val_cfg = dict(type='HITValLoop') and test_cfg = dict(type='HITTestLoop')."
            )
        results = []
        for clip in clips:
            queue = MemoryQueue(self)
            (scored,) = queue.add(clip.get("detected") or clip["labelled"]) + queue.finish()
            results.append(as_instances(scored.scene, scored.scores))
        return results

    def entries(self, pooled: PooledScene) -> dict[int, Entry]:
        """What the scene adds to a memory, by step."""
        return scene_entries(pooled, self.memory_persons) if self.remembers else {}

    @torch.no_grad()
    def score(self, groups: Sequence[Group], *, past_only: bool = False) -> list[np.ndarray]:
        """For each scene, ``[P, num_classes]``: each action's probability times the box's score."""
        inputs = self.batch(groups, MemoryBank())
        scenes = [part.scene for group in groups for part in group.scenes]
        scores = self.probabilities(inputs, past_only=past_only).float().cpu().numpy()
        scores *= np.concatenate([scene.persons.score for scene in scenes])[:, None]
        if self.edge_aware:
            scores *= np.concatenate([in_sight(s, self.movement_reach) for s in scenes])[:, None]
        return np.split(scores, np.cumsum([len(scene.persons) for scene in scenes])[:-1])

    def _remember(self, written: Sequence[tuple[str, dict[int, Entry]]], loss: float) -> None:
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"The loss became {loss}. Training stops, and the checkpoints so far are sound. "
                "Lower optim_wrapper.optimizer.lr, and add --resume."
            )
        self.last_written = [(video, _stored(entries, loss)) for video, entries in written]
        for video, entries in self.last_written:
            self.bank.write(video, entries)
        if loss > 0:  # A batch with nobody in it says nothing of how stale the entries are.
            self.bank.latest_loss = loss if self.memory_fades else None


def as_pathways(outputs: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    """A backbone's outputs, whether it has one pathway or several."""
    return (outputs,) if isinstance(outputs, Tensor) else tuple(outputs)


def scenes_of(sample: BaseDataElement) -> dict[str, Scene]:
    if "scenes" not in sample:
        raise InputError(
            "HIT needs each sample's persons, objects and poses. Wrap the data set's pipeline: "
            "pipeline=[dict(type='WithEntities', transforms=..., detections=..., keypoints=...)]."
        )
    return sample.scenes


def as_instances(scene: Scene, scores: np.ndarray) -> InstanceData:
    """The reported persons' ``frames``, ``tracks``, ``bboxes`` as given, and ``scores``."""
    persons = scene.persons
    columns = dict(frames=scene.frames[persons.keyframe], bboxes=persons.source_xyxy)
    columns.update(tracks=persons.track, scores=scores)
    return InstanceData(
        **{name: torch.from_numpy(values[persons.reported]) for name, values in columns.items()}
    )


def _build(default_type: str | type, config: Mapping[str, Any] | None, **given: Any) -> Any:
    return MODELS.build({"type": default_type, **given, **(config or {})})


def _stored(entries: Mapping[int, Entry], loss: float) -> dict[int, Entry]:
    """In half precision and main memory, as AVA's bank holds 200,000 steps."""
    if not entries:
        return {}
    rows = [entry.features for entry in entries.values()]
    parts = torch.cat(rows).to("cpu", torch.bfloat16).split([*map(len, rows)])
    # Copies let the joined tensor go, which any one view would keep alive.
    return {step: Entry(part.clone(), loss) for step, part in zip(entries, parts, strict=True)}
