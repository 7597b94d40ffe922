"""What has moved since the look before, apart from the camera.

In one frame a diver on the board looks much like a spectator beside it. Only one of them moves.
"""

import cv2
import numpy as np
import torch
from torch import Tensor

from hit_mmaction.video.frames import Frame

CHANNELS = 6
_CELL = 8  # pixels of the grey pictures for each cell of the map
_PLAIN_SHARE = 0.4  # of the cells: those with the least texture say nothing of the camera
_CAMERA_ERROR = 1.5  # pixels


def motion_map(frame: Frame, grid: tuple[int, ...]) -> Tensor:
    """``[H, W, CHANNELS]`` float16 for a grid of ``H`` by ``W`` cells; all 0 with no look before.

    No channel tells left from right, so the map of a mirrored video is the mirrored map.
    """
    if (before := frame.look_before) is None:
        return torch.zeros(*grid, CHANNELS, dtype=torch.float16)
    size = grid[1] * _CELL, grid[0] * _CELL
    now, then = (cv2.cvtColor(each.rgb(size), cv2.COLOR_RGB2GRAY) for each in (frame, before))
    return torch.from_numpy(describe_motion(now, then)).half()


def describe_motion(now: np.ndarray, then: np.ndarray) -> np.ndarray:
    """``[H, W, CHANNELS]`` from two grey pictures of ``[8 H, 8 W]`` pixels.

    The channels are compressed: a cell's own movement across, down and in all; its movement with
    the camera's, which is small for someone whom the camera follows; and its change in grey, as it
    is and beside the whole picture's.
    """
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    estimator.setFinestScale(1)
    flow = _by_cell(estimator.calc(now, then, np.empty(0, np.float32)))
    places = (np.indices(flow.shape[:2], np.float32)[::-1].transpose(1, 2, 0) + 0.5) * _CELL - 0.5
    texture = _by_cell(abs(cv2.Laplacian(now, cv2.CV_32F)))
    telling = texture >= np.quantile(texture, _PLAIN_SHARE)
    camera, _ = cv2.estimateAffinePartial2D(
        places[telling], (places + flow)[telling], ransacReprojThreshold=_CAMERA_ERROR
    )
    camera = np.eye(2, 3) if camera is None else camera
    own = places + flow - (places @ camera[:, :2].T + camera[:, 2])
    # What was out of the picture before counts as unchanged.
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpAffine(
        then, camera, now.shape[::-1], now.copy(), flags, cv2.BORDER_TRANSPARENT
    )
    change = _by_cell(cv2.absdiff(now, aligned).astype(np.float32))
    speeds = [abs(own[..., 0]), own[..., 1], *np.linalg.norm([own, flow], axis=-1)]
    values = np.dstack([np.dstack(speeds) * 3 / _CELL, change / 4, change / (change.mean() + 1)])
    return np.sign(values) * np.log1p(abs(values))


def _by_cell(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)
