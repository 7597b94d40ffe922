"""Whether entity files were made from the videos that the labels speak of."""

import numpy as np

from hit_mmaction.perception.entity_files import EntityFiles

_END_SLACK = 15  # frames


def entity_mismatch(
    files: EntityFiles, video: str, size: tuple[int, int], frames: np.ndarray, times: np.ndarray
) -> str | None:
    """What is wrong with the detections for a video, as the rest of a sentence about their file.

    Args:
        files: The entity files.
        video: Its name.
        size: The width and height that its labels refer to, or ones for fractions.
        frames: Its labelled frames, as indices into ``times``.
        times: Seconds of all its frames.
    """
    remedy = "Make the entity files again with `hit prepare`."
    stretch = np.divide(files.size(video), size)
    if size != (1, 1) and abs(stretch[0] / stretch[1] - 1) > 0.02:
        return f"has {video} at {files.size(video)} pixels, and its labels at {size}. {remedy}"
    # Decoders differ on where a video ends: by 7 frames of 25 on one J-HMDB clip.
    frames = frames[frames < len(times) - min(_END_SLACK, len(times) // 3)]
    if files.covered(video, len(times) + np.arange(_END_SLACK, 4 * _END_SLACK)).any():
        return f"lists far more frames of {video} than the {len(times)} that it has. {remedy}"
    if not files.lists_poses_of(video):
        return f"lists {video}, but the keypoints file beside it does not. {remedy}"
    if len(missing := frames[~files.covered(video, frames)]):
        count, first = len(missing), missing[0]
        return f"lacks {count} labelled frames of {video}, from frame {first} on. {remedy}"
    return None
