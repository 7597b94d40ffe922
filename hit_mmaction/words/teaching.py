"""Fill a ``PhraseClassifier`` from phrases and encoded examples, in closed form."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from hit_mmaction.models.phrase_classifier import (
    NUM_POSTURES,
    ExampleEvidence,
    Layout,
    PhraseClassifier,
    WordEvidence,
    name_numbers,
)
from hit_mmaction.models.roi_head import HITRoIHead
from hit_mmaction.words.action_list import NONE
from hit_mmaction.words.everyday import OTHER_TRAVEL, POSTURES, bare, posture_of
from hit_mmaction.words.xclip_source import XCLIPSource

_TEMPLATES = ("{}", "a person {}", "a video of a person {}", "someone is {}")
_CHOICE_WEIGHT = 0.25  # With more, the choice could keep an event going after its action has ended.
_HINT_WEIGHTS = (0.1, 0.3)
_SCALE = 100.0  # X-CLIP's own, from a cosine to a logit
# Squared distances between embeddings. Clips of unrelated scenes lie about 1.6 apart.
_LEAST_RADIUS, _USUAL_RADIUS, _MOST_RADIUS = 0.5, 0.95, 1.3


def teach(
    head: HITRoIHead,
    source: XCLIPSource,
    phrases: Mapping[str, Sequence[str]],
    examples: Mapping[str, Tensor],
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Give a head, whose classes are named, a new classifier.

    Args:
        head: Of the recipe in ``configs/words``.
        source: The X-CLIP whose weights the backbone has.
        phrases: By action, or ``NONE``.
        examples: Likewise, ``[clips, C]`` inputs of the classifier.
        options: For ``ActionClassifier``.

    Returns:
        The config that builds such a classifier.
    """
    actions = [name for name in {**phrases, **examples} if name != NONE]
    plain = [*{p: None for own in phrases.values() for p in own if posture_of(p) is None}]
    # What is none of the actions has no one look, so each example of it stands alone.
    groups = [examples[name] for name in actions if name in examples]
    groups += examples[NONE].split(1) if NONE in examples else ()
    config: dict = dict(
        options or {},
        embedding_channels=source.vision_options["mit_hidden_size"],
        num_actions=len(actions),
        num_phrases=len(plain),
        num_travels=len(OTHER_TRAVEL),
        num_groups=len(groups),
        choice_weight=_CHOICE_WEIGHT,
        hint_weights=list(_HINT_WEIGHTS),
    )
    width = head.in_channels + head.movement_channels
    classifier = PhraseClassifier(width, head.num_classes, **config)
    classifier.get_buffer("actions").copy_(name_numbers(actions))
    classifier.name_classes(head.class_names)
    if phrases:
        _tell(classifier.words, source, plain, [phrases.get(name, ()) for name in actions])
    if groups:
        shown = [row for row, name in enumerate(actions) if name in examples]
        classifier.examples.owners[shown, list(range(len(shown)))] = 1
        _show(classifier.examples, classifier.layout, groups, len(shown))
    head.classifier = classifier.to(head.device).eval()
    return dict(config, type=PhraseClassifier.__name__)


def _tell(
    words: WordEvidence, source: XCLIPSource, plain: list[str], owned: Sequence[Sequence[str]]
) -> None:
    def embed(phrases: Sequence[str]) -> Tensor:
        texts = [template.format(bare(phrase)) for phrase in phrases for template in _TEMPLATES]
        return F.normalize(source.embed(texts).unflatten(0, (-1, len(_TEMPLATES))).mean(1))

    if plain:  # First, as it may be refused.
        own = embed(plain)
    # Some pictures fit every text better than others do. So each phrase is measured from the mean
    # of the actions that X-CLIP was trained on, which is the same whatever the user's list holds.
    usual = F.normalize(source.embed_kinetics(_TEMPLATES).mean(1))
    centre = usual.mean(0)
    spread = (usual - centre).norm(dim=1).mean()

    def measured(vectors: Tensor) -> Tensor:
        """Vague phrases lie near the centre, and are brought part of the way out."""
        lengths = (vectors - centre).norm(dim=1, keepdim=True).clamp(min=1e-6)
        return _SCALE * (vectors - centre) * (spread / lengths).sqrt()

    if plain:
        words.phrases.copy_(measured(own))
    postures = torch.stack([embed(posture.phrases).mean(0) for posture in POSTURES])
    words.postures.copy_(measured(F.normalize(postures)))
    words.travels.copy_(measured(embed(OTHER_TRAVEL)))
    words.cue_weights.copy_(torch.tensor([(*each.weights, each.bias) for each in POSTURES]))
    for row, phrases in enumerate(owned):
        for phrase in phrases:
            place = posture_of(phrase)
            words.owners[row, plain.index(phrase) if place is None else place - NUM_POSTURES] = 1


def _show(examples: ExampleEvidence, layout: Layout, groups: list[Tensor], wanted: int) -> None:
    """The first ``wanted`` of the ``[clips, C]`` groups are of actions."""
    means = layout.split(torch.stack([group.mean(0) for group in groups]))
    examples.centre.copy_(torch.cat(means, 1).mean(0))
    for row, group in enumerate(groups):
        parts = examples.from_centre(layout.split(group))
        examples.directions[row] = torch.cat([F.normalize(part.mean(0), dim=0) for part in parts])
    embeddings = [F.normalize(layout.split(group)[Layout.EMBEDDING]) for group in groups]
    examples.embeddings.copy_(torch.stack([group.mean(0) for group in embeddings]))
    examples.radius.fill_(_radius(embeddings, wanted))


def _radius(groups: list[Tensor], wanted: int) -> float:
    """Examples from one camera lie closer together than others, whatever they show."""
    group = torch.cat([torch.full((len(clips),), n) for n, clips in enumerate(groups)])
    distances = torch.cdist(clips := torch.cat(groups), clips).square()
    between = distances[(group[:, None] != group) & (group < wanted)]
    within = distances[(group[:, None] == group).triu(1)]
    if len(between):
        radius = max(0.9 * between.median().item(), 1e-3)
    elif len(within):  # They may be near copies of each other.
        radius = max(1.4 * within.median().item(), _LEAST_RADIUS)
    else:
        radius = _USUAL_RADIUS
    return min(radius, _MOST_RADIUS)
