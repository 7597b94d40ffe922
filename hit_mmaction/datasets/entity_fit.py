"""Whether entity files were made from the videos that the labels speak of."""

import numpy as np

from hit_mmaction.perception.entity_files import EntityFiles


def entity_misfit(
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
    # Decoders differ by a few frames on where a video ends.
    frames = frames[times[frames] < times[-1] - 0.5]
    if len(missing := frames[~files.covered(video, frames)]):
        count, first = len(missing), missing[0]
        return f"lacks {count} labelled frames of {video}, from frame {first} on. {remedy}"
    return None
