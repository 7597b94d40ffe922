"""What happens to features on their way into the head."""

import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn

_REMEMBERED_ROWS = 10_000  # Past so many, older ones fade from the mean.


class FeatureInput(nn.Module):
    """Centring, then dropout, which so disturbs only what tells rows apart.

    Unlike a batch norm, the centring acts alike in training and testing, on any number of rows.

    Args:
        channels: The features' width.
        centred: Subtract the mean of the rows that ``observe`` was given.
        dropout: Its probability.
    """

    mean: Tensor
    count: Tensor

    def __init__(self, channels: int, *, centred: bool, dropout: float) -> None:
        super().__init__()
        self.centred, self.dropout = centred, nn.Dropout(dropout)
        if centred:
            self.register_buffer("mean", torch.zeros(channels))
            self.register_buffer("count", torch.zeros(()))

    @torch.no_grad()
    def observe(self, rows: Tensor) -> None:
        """Bring the mean up to date with each rank's ``[N, channels]`` more rows."""
        if self.centred:
            totals = torch.cat([(rows - self.mean).sum(0), self.count.new_full((1,), len(rows))])
            all_reduce(totals)  # MMEngine does not copy buffers between ranks.
            self.count.clamp_(max=_REMEMBERED_ROWS).add_(totals[-1])
            self.mean += totals[:-1] / self.count.clamp(min=1)

    def forward(self, rows: Tensor) -> Tensor:
        return self.dropout(rows - self.mean if self.centred else rows)
