"""A stream: person, object, hand and memory units, layer after layer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from torch import Tensor, nn

from hit_mmaction.models.interaction.ima import ChannelMix
from hit_mmaction.models.interaction.unit import InteractionUnit, Keys, small_linear

UNITS = ("person", "object", "hand", "memory")
_LOOKAHEAD_ORDER = ("object", "memory", "hand")


class Stream(nn.Module):
    """The RGB or the pose stream. Its very last memory unit is left for ``recall`` to run.

    Args:
        in_widths: The width of ``"query"`` and of each kind of key that needs embedding.
        units: The kinds of unit in a layer, in the order of ``UNITS``.
        width: ``D``.
        recall_width: The width that the last memory unit gives. None says that nobody will call
            ``recall``, so that only IMA can need that unit; it then gives the memory's width.
        num_layers: ``L``.
        reach: ``S``.
        ima: Whether to mix history and look ahead, rather than run the units in series.
        dropout: After each embedding and unit.
    """

    def __init__(
        self,
        in_widths: Mapping[str, int],
        *,
        units: Sequence[str],
        width: int,
        recall_width: int | None,
        num_layers: int,
        reach: int,
        ima: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        self.steps = [(layer, kind) for layer in range(num_layers) for kind in units]
        self.deferred = (num_layers - 1, "memory")
        last_width = recall_width or in_widths["memory"]
        built = [step for step in self.steps if step != self.deferred or ima or recall_width]

        self.layers = nn.ModuleList(nn.ModuleDict() for _ in range(num_layers))
        for layer, kind in built:
            self.layers[layer][kind] = InteractionUnit(  # type: ignore[operator]
                width,
                last_width if (layer, kind) == self.deferred else width,
                dropout=dropout,
                num_positions=2 * reach + 1 if kind == "memory" else 0,
            )
        used = {"query", *(kind for _, kind in built)}
        self.embed = nn.ModuleDict(
            {kind: small_linear(size, width) for kind, size in in_widths.items() if kind in used}
        )
        self.dropout = nn.Dropout(dropout)

        self.ahead = [kind for kind in _LOOKAHEAD_ORDER if ima and kind in used]
        self.lookahead_mix = ChannelMix(1 + len(self.ahead), width) if self.ahead else None
        narrows = "memory" in self.ahead and last_width != width
        self.narrow = small_linear(last_width, width, bias=False) if narrows else nn.Identity()
        mixed_steps = range(2, len(self.steps)) if ima else ()
        self.history_mix = nn.ModuleDict(
            {str(step): ChannelMix(step, width, favour_last=True) for step in mixed_steps}
        )

    def embed_keys(self, keys: Mapping[str, Keys]) -> dict[str, Keys]:
        """Bring each kind of key to width ``D``, or arrange for the units to."""
        embedded = dict(keys)
        for kind in [kind for kind in keys if kind in self.embed]:
            rows, embed = keys[kind].rows, self.embed[kind]
            # Without dropout the embedding can move to the query's side too. Memory units run
            # about four times a layer, so that pays when few persons share many rows.
            calls = 8 * len(self.layers) * keys[kind].mask.shape[0]
            if kind == "memory" and not self.training and calls < rows.shape[0]:
                embedded[kind] = replace(keys[kind], embed=embed)  # type: ignore[arg-type]
            else:
                embedded[kind] = replace(keys[kind], rows=self.dropout(embed(rows)))
        return embedded

    def forward(
        self, queries: Tensor, keys: Mapping[str, Keys]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Run the steps on ``[P, width]`` queries and keys from ``embed_keys``.

        Returns:
            The ``[P, D]`` result, and the last ``[P, D]`` output of each kind of unit.
        """
        x = self.dropout(self.embed["query"](queries))
        history: list[Tensor] = []
        latest = {}
        for step, (layer, kind) in enumerate(self.steps):
            if str(step) in self.history_mix:
                x = self.history_mix[str(step)](history)
            if kind == "person":
                others = replace(keys[kind], rows=x) if step else keys[kind]
                x = self._unit(layer, kind)(x, others)
            else:
                x = self._look_ahead(layer, x, keys)
                if (layer, kind) != self.deferred:
                    x = self._unit(layer, kind)(x, keys[kind])
            history.append(x)
            latest[kind] = x
        return x, latest

    def recall(self, x: Tensor, memory: Keys) -> Tensor:
        """Run the last memory unit: ``[P, D]`` to ``[P, recall_width]``."""
        return self._unit(*self.deferred)(x, memory)

    def _look_ahead(self, layer: int, x: Tensor, keys: Mapping[str, Keys]) -> Tensor:
        if self.lookahead_mix is None:
            return x
        parts = [x]
        for kind in self.ahead:
            part = self._unit(layer, kind)(x, keys[kind])
            parts.append(self.narrow(part) if (layer, kind) == self.deferred else part)
        return self.lookahead_mix(parts)

    def _unit(self, layer: int, kind: str) -> nn.Module:
        return self.layers[layer].get_submodule(kind)
