"""A classifier that is told its actions in words or shown them, and can then be trained further.

Shape letters: ``P`` persons, ``E`` channels of X-CLIP's embedding, ``A`` actions, ``N`` phrases,
and ``G`` groups of examples. Stored models rely on the constants here.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from hit_mmaction.files import digest
from hit_mmaction.models.classifier import ActionClassifier
from hit_mmaction.models.feature_input import FeatureInput
from hit_mmaction.models.movement import BOX_CHANNELS, CHANNELS
from hit_mmaction.models.posture import CUES
from hit_mmaction.structures.action_names import name_key

NUM_POSTURES = 8
_SURE = 14.0  # the largest logit
_NEVER = 1000.0  # Subtracted from an entry to leave it out of a maximum.
_SURE_IN_TRAINING = 3.0  # Labels must be able to overrule words.
_EVEN_FIT = 8.5  # A phrase that fits so much better than the usual action does scores 0.5.
_TRAVEL_FIT = 7.0
_NO_POSTURE = -2.0  # the logit of all that is none of the postures, such as bending over
_SMALLER = 2.5  # the most that a logit loses for being smaller than someone else in view
_CHOICE_SCALE = 1.5  # the temperature of the softmax over the phrases' fits
_MOST_FROM_BOX = 3.0  # what a posture's logit can add to its phrases' fit, or take from it
_LENIENCE = 4.0  # in logits: how much further from its examples an action can still be the choice
_NONE_RADIUS = 0.5  # a squared distance between embeddings
# How much each of patches, trend, embedding, the box's movement and posture counts in examples.
_LIKENESS = (3.0, 1.5, 6.0, 1.0, 0.5)


def name_numbers(names: Sequence[str]) -> Tensor:
    """``[len(names)]`` integers that stand for them among a model's weights."""
    return torch.tensor([int(digest(name_key(name))[:15], 16) for name in names], dtype=torch.long)


@MODELS.register_module()
class PhraseClassifier(ActionClassifier):
    """Adds what words and examples say to the logits of a network that starts out silent.

    It needs ``XCLIPEmbedder``, and a head with ``posture``. ``words.teaching`` fills it. Classes
    meet its actions by name, so labels may reorder them and add others.

    Args:
        in_channels: ``C``.
        num_classes: The head's.
        embedding_channels: ``E``.
        num_actions: ``A``.
        num_phrases: ``N``, without the everyday words.
        num_travels: Phrases that rule out every posture.
        num_groups: ``G``: one for each action that has examples, and one for each example of none.
        choice_weight: The share of each score, below 0.5, that comes from a softmax over the
            actions. It ranks weak matches, and is too small to start an event alone.
        hint_weights: How much the words' logit and their fit count in choosing among examples.
        options: For ``ActionClassifier``. By default no class excludes another.
    """

    limit: Tensor
    class_actions: Tensor

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        embedding_channels: int,
        num_actions: int,
        num_phrases: int,
        num_travels: int,
        num_groups: int,
        choice_weight: float = 0.0,
        hint_weights: Sequence[float] = (0.25, 0.0),
        **options: Any,
    ) -> None:
        super().__init__(in_channels, num_classes, **{"softmax_classes": 0, **options})
        nn.init.zeros_(self.logits.weight)
        self.features = FeatureInput(in_channels, centred=True, dropout=0.5)
        self.layout = Layout(in_channels, embedding_channels)
        self.choice_weight = choice_weight
        self.words = WordEvidence(embedding_channels, num_actions, num_phrases, num_travels)
        self.examples = ExampleEvidence(self.layout, num_actions, num_groups, hint_weights)
        self.register_buffer("limit", torch.tensor(_SURE))
        self.register_buffer("actions", torch.zeros(num_actions, dtype=torch.long))
        self.register_buffer(
            "class_actions", torch.zeros(num_classes, num_actions), persistent=False
        )
        self._classes = torch.zeros(num_classes, dtype=torch.long)
        self.register_load_state_dict_post_hook(_match_classes)

    def name_classes(self, names: Sequence[str]) -> None:
        self._classes = name_numbers(names)
        _match_classes(self)

    def forward(self, persons: Tensor) -> Tensor:
        if self.training:
            self.features.observe(persons)
            self.limit.fill_(_SURE_IN_TRAINING)
        with torch.autocast(persons.device.type, enabled=False):
            parts = self.layout.split(persons.float())
            cues = persons[:, -len(CUES) :].float()
            # A close-up of someone in the background also shows what the others are doing.
            smallness = ((0.95 - cues[:, -1:]) / 0.35).clamp(0, 1)
            # The choice must not lower the fit at which a lone action's score reaches 0.5.
            doubt = _SMALLER * smallness - math.log(1 - 2 * self.choice_weight)
            said = self.words(parts[Layout.EMBEDDING], cues[:, :-1], doubt)
            chance, choice = self.examples(parts, said, doubt, self.words.owners.amax(1))
            known = _logit(
                (1 - self.choice_weight) * chance + self.choice_weight * (1 - smallness) * choice
            )
            told = (known + _SURE) @ self.class_actions.T - _SURE
        told = torch.minimum(torch.maximum(told, -self.limit), self.limit)
        return super().forward(self.features(persons)) + F.pad(told, (int(self.no_action), 0))


def _match_classes(classifier: Any, _: object = None) -> None:
    classifier.class_actions.copy_(classifier._classes[:, None] == classifier.actions.cpu())


class Layout:
    """Where the parts that examples are compared by lie among a person's ``C`` channels."""

    EMBEDDING = 2

    def __init__(self, channels: int, embedding_channels: int) -> None:
        movement = channels - CHANNELS - len(CUES)
        pathway = (movement - embedding_channels) // 3
        self.parts = (
            slice(0, pathway),
            slice(2 * pathway, 3 * pathway),
            slice(3 * pathway, movement),
            slice(movement, movement + BOX_CHANNELS - 4),  # The last four tell size and shape.
            slice(channels - len(CUES), channels - 1),
        )
        self.widths = [part.stop - part.start for part in self.parts]

    def split(self, persons: Tensor) -> list[Tensor]:
        return [persons[:, part] for part in self.parts]


class Said(NamedTuple):
    """What words say of ``[P, A]`` actions, each by the best of its phrases.

    Attributes:
        logits: Against "something else".
        fits: How much better than usual it fits. An everyday word's includes what the box says.
        choice: Its share in a softmax over those fits, the phrases of none and the usual action.
    """

    logits: Tensor
    fits: Tensor
    choice: Tensor


class WordEvidence(nn.Module):
    """Compares persons with phrases, and their boxes' movement with the everyday words.

    Attributes:
        phrases: ``[N, E]``. With an embedding, each gives how much better than usual it fits.
        postures: ``[NUM_POSTURES, E]`` likewise.
        travels: ``[num_travels, E]`` likewise.
        cue_weights: ``[NUM_POSTURES, len(CUES)]``, whose last column is the bias.
        owners: ``[A, N + NUM_POSTURES]``, 1 where an action has that phrase or posture. A phrase
            of no action says what is not to be taken for one.
    """

    phrases: Tensor
    postures: Tensor
    travels: Tensor
    cue_weights: Tensor
    owners: Tensor

    def __init__(self, channels: int, num_actions: int, num_phrases: int, num_travels: int) -> None:
        super().__init__()
        self.register_buffer("phrases", torch.zeros(num_phrases, channels))
        self.register_buffer("postures", torch.zeros(NUM_POSTURES, channels))
        self.register_buffer("travels", torch.zeros(num_travels, channels))
        self.register_buffer("cue_weights", torch.zeros(NUM_POSTURES, len(CUES)))
        self.register_buffer("owners", torch.zeros(num_actions, num_phrases + NUM_POSTURES))

    def forward(self, embedding: Tensor, cues: Tensor, doubt: Tensor) -> Said:
        logits = self._postures(embedding, cues)
        # The box is only a hint here, as it stands still when the camera follows a runner.
        fits = embedding @ self.postures.T + logits.clamp(-_MOST_FROM_BOX, _MOST_FROM_BOX)
        unwanted = torch.zeros_like(doubt)
        if len(self.phrases):
            plain = embedding @ self.phrases.T  # [P, N]
            is_wanted = self.owners[:, : len(self.phrases)].amax(0)
            of_none = (plain - _NEVER * is_wanted).amax(1, keepdim=True)
            # The best phrase keeps the logit that it has alone. The others lose their gap to it.
            own = 2 * plain - plain.amax(1, keepdim=True) - _EVEN_FIT
            logits = torch.cat([torch.minimum(own, 2 * (plain - of_none)) - doubt, logits], 1)
            fits, unwanted = torch.cat([plain, fits], 1), of_none.clamp(min=0)
        logits, fits = (self._best(values) for values in (logits, fits))
        choice = (torch.cat([fits, unwanted], 1) / _CHOICE_SCALE).softmax(1)[:, :-1]
        return Said(logits.clamp(-_SURE, _SURE), fits, choice)

    def _best(self, values: Tensor) -> Tensor:
        """``[P, N + NUM_POSTURES]`` to ``[P, A]``."""
        return (values[:, None] - _NEVER * (1 - self.owners)).amax(2)

    def _postures(self, embedding: Tensor, cues: Tensor) -> Tensor:
        logits = embedding @ self.postures.T + F.pad(cues, (0, 1), value=1.0) @ self.cue_weights.T
        travel = 2 * ((embedding @ self.travels.T).amax(1, keepdim=True) - _TRAVEL_FIT)
        logits = torch.cat([logits, travel, torch.full_like(travel, _NO_POSTURE)], 1)
        return _logit(logits.softmax(1)[:, :NUM_POSTURES])


class ExampleEvidence(nn.Module):
    """Which group of examples a person is most like, and whether they are near it at all.

    Attributes:
        centre: ``[D]`` the mean of the groups, in the parts of a ``Layout``.
        directions: ``[G, D]`` from there to each group, of unit length in each part.
        embeddings: ``[G, E]`` each group's mean embedding.
        radius: The mean squared distance to a group's embeddings at which its score is 0.5.
        owners: ``[A, G]``, 1 for an action's group. A group of no action is an example of none.
    """

    centre: Tensor
    directions: Tensor
    embeddings: Tensor
    radius: Tensor
    owners: Tensor

    def __init__(
        self, layout: Layout, num_actions: int, num_groups: int, hint_weights: Sequence[float]
    ) -> None:
        super().__init__()
        self._widths, self._hint_weights = layout.widths, hint_weights
        self.register_buffer("centre", torch.zeros(sum(layout.widths)))
        self.register_buffer("directions", torch.zeros(num_groups, sum(layout.widths)))
        self.register_buffer("embeddings", torch.zeros(num_groups, layout.widths[layout.EMBEDDING]))
        self.register_buffer("radius", torch.ones(()))
        self.register_buffer("owners", torch.zeros(num_actions, num_groups))

    def from_centre(self, parts: Sequence[Tensor]) -> list[Tensor]:
        """Each ``[P, width]`` part as unit vectors that start at the centre."""
        centres = self.centre.split(self._widths)
        return [F.normalize(part - at, eps=1e-3) for part, at in zip(parts, centres, strict=True)]

    def forward(
        self, parts: Sequence[Tensor], said: Said, doubt: Tensor, has_words: Tensor
    ) -> tuple[Tensor, Tensor]:
        """``[P, A]`` chances against "something else", and shares of the choice among actions.

        ``has_words`` is an ``[A]`` mask of the actions of which anything is ``said``.
        """
        if not len(self.directions):
            return said.logits.sigmoid(), said.choice
        weighted = [w * part for w, part in zip(_LIKENESS, self.from_centre(parts), strict=True)]
        logits = (said.logits * has_words) @ self.owners  # [P, G]
        fits = ((said.fits - _EVEN_FIT) * has_words) @ self.owners
        hints = self._hint_weights[0] * logits + self._hint_weights[1] * fits
        share = (torch.cat(weighted, 1) @ self.directions.T + hints).softmax(1) @ self.owners.T
        distance = 2 - 2 * parts[Layout.EMBEDDING] @ self.embeddings.T
        near = (8 * (1 - distance / self.radius) + 0.15 * logits - doubt) @ self.owners.T
        near = torch.maximum(near, said.logits)
        # An action that has only words gives way where an example of none is very like the person.
        unwanted = (distance + _NEVER * self.owners.amax(0)).amin(1, keepdim=True)
        most = 8 * (unwanted / _NONE_RADIUS - 1)
        is_shown = self.owners.amax(1) > 0
        return (
            torch.where(is_shown, share * near.sigmoid(), said.logits.minimum(most).sigmoid()),
            torch.where(
                is_shown, share * (near + _LENIENCE).sigmoid(), said.choice * most.sigmoid()
            ),
        )


def _logit(probabilities: Tensor) -> Tensor:
    return ((probabilities + 1e-6) / (1 - probabilities + 1e-6)).log()
