"""MMAction2's evaluators under NumPy 2."""

import numpy as np


def restore_names() -> None:
    """Bring back the spellings of infinity and NaN that MMAction2 uses."""
    vars(np).update(Inf=np.inf, NAN=np.nan)


def repair_tube_iou() -> None:
    """Let the MultiSports tube IoU cast frame indices, which it holds in one-element arrays."""
    from mmaction.evaluation.functional import multisports_utils

    def to_int(value: object) -> int:
        return int(np.asarray(value).item())

    vars(multisports_utils)["int"] = to_int
