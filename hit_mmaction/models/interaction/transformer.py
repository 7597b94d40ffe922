"""Both streams, their fusion and temporal interaction."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from torch import Tensor, nn

from hit_mmaction.errors import InputError
from hit_mmaction.models.interaction.stream import UNITS, Stream
from hit_mmaction.models.interaction.unit import Keys, small_linear

STREAMS = ("rgb", "pose")


class InteractionTransformer(nn.Module):
    """Gives the vector that is added to each person's RoI feature.

    Args:
        in_channels: ``C``.
        fusion: A neck such as ``AFM`` for two streams, and None for one.
        channels: ``D``.
        num_layers: ``L``. With 0, the embedded inputs go straight to fusion.
        reach: ``S``.
        streams: One or both of ``STREAMS``.
        units: Some or all of ``UNITS``.
        ima: Whether the streams use intra-modality aggregation.
        late_fusion: Fuse after temporal interaction rather than before it.
        dropout: After each embedding and unit.
    """

    def __init__(
        self,
        in_channels: int,
        *,
        fusion: nn.Module | None,
        channels: int,
        num_layers: int,
        reach: int,
        streams: Sequence[str] = STREAMS,
        units: Sequence[str] = UNITS,
        ima: bool = True,
        late_fusion: bool = False,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        streams, units = _in_order(streams, STREAMS), _in_order(units, UNITS) if num_layers else []
        remembers = "memory" in units
        self.fusion = fusion
        self.recalls_first = remembers and late_fusion
        self.recalls_last = remembers and not late_fusion
        self.widen = None if self.recalls_last else small_linear(channels, in_channels)

        self.streams = nn.ModuleDict()
        for name in streams:
            in_widths = dict.fromkeys(("query", *UNITS), in_channels)
            if name == "pose":
                in_widths["query"] = channels
                if "rgb" in streams:
                    in_widths.update(object=channels, hand=channels)
                    del in_widths["person"]
            final_width = in_channels if name == streams[-1] else None
            self.streams[name] = Stream(
                in_widths,
                units=units,
                width=channels,
                recall_width=channels if late_fusion else final_width,
                num_layers=num_layers,
                reach=reach,
                ima=ima,
                dropout=dropout,
            )

    def forward(self, poses: Tensor | None, keys: Mapping[str, Keys]) -> Tensor:
        """Relate each person to all that they can see.

        Args:
            poses: ``[P, D]`` pose features, if there is a pose stream.
            keys: RoI features for each of ``UNITS``. ``"person"`` has the ``P`` persons' own.

        Returns:
            ``[P, C]``.
        """
        persons = keys["person"]
        outputs = []
        for name, stream in self.streams.items():
            assert isinstance(stream, Stream)
            embedded = stream.embed_keys(keys)
            x, latest = stream(persons.rows if name == "rgb" else poses, embedded)
            outputs.append(stream.recall(x, embedded["memory"]) if self.recalls_first else x)
            # The pose stream meets persons, objects and hands through what RGB made of them.
            latest.pop("memory", None)
            keys = {**keys, **{kind: replace(persons, rows=rows) for kind, rows in latest.items()}}

        fused = outputs[0] if self.fusion is None else self.fusion(*outputs, persons.mask)
        if self.widen is not None:
            return self.widen(fused)
        return stream.recall(fused, embedded["memory"])  # type: ignore[operator]


def _in_order(chosen: Sequence[str], known: Sequence[str]) -> list[str]:
    if unknown := set(chosen) - set(known):
        raise InputError(f"HIT has no {min(unknown)!r}. Choose among {', '.join(known)}.")
    return [name for name in known if name in chosen]
