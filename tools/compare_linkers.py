"""Print video mAP for our linker beside MMAction2's, on the same detections.

MMAction2's linker is tried over a grid of settings, and each figure shown for it as "best" is the
best of that grid on these very videos. Ours runs once, with its defaults.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle
from hit_mmaction.evaluation.protocols import PROTOCOLS, get_protocol
from hit_mmaction.evaluation.scoring import video_map
from hit_mmaction.evaluation.selection import Selection
from hit_mmaction.structures.actions import ActionBoxes, Labels
from hit_mmaction.tubes.tracking import link_tracks
from hit_mmaction.tubes.trimming import make_tubes
from hit_mmaction.upstream import apply_repairs

# A score threshold is the only way in which MMAction2's linker can trim a tube.
MIN_SCORES = (0.0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
DEFAULT_LENGTH = 15
MIN_LENGTHS = (5, 10, DEFAULT_LENGTH, 25)


def link_with_mmaction(labels: Labels, detections: ActionBoxes, min_length: int) -> ActionBoxes:
    """Run ``link_tubes`` on detections that use the labels' numbering of videos and actions."""
    apply_repairs()
    from mmaction.evaluation.functional.multisports_utils import link_tubes

    names = detections.video_names
    lengths = np.array([labels.videos[name].num_frames for name in names])
    boxes = detections.take(detections.frame < lengths[detections.video])
    annotations = dict(
        test_videos=[names],
        nframes=dict(zip(names, lengths, strict=True)),
        labels=boxes.action_names,
    )
    rows = np.column_stack([boxes.video, boxes.frame + 1, boxes.action, boxes.score, boxes.xyxy])
    linked = link_tubes(annotations, rows, len_thre=min_length)
    tubes = [(names.index(v), action, tube) for action in linked for v, _, tube in linked[action]]
    blocks = [
        np.hstack([np.tile([video, track, action], (len(tube), 1)), tube])
        for track, (video, action, tube) in enumerate(tubes)
    ]
    table = np.concatenate([np.zeros((0, 9)), *blocks])
    video, track, action, frame = table[:, :4].astype(int).T
    return ActionBoxes(
        names, boxes.action_names, video, frame - 1, track, table[:, 4:8], action, table[:, 8]
    )


def compare(
    labels: Labels, detections: ActionBoxes, protocol: str, min_scores: list[float]
) -> pd.DataFrame:
    """Video mAP on the test videos, with a row for each linker."""
    videos = labels.subsets["test"]
    chosen = Selection(labels, detections, get_protocol(protocol), videos)
    detections = chosen.detections.take(chosen.rows)

    def score(tubes: ActionBoxes) -> dict[str, float]:
        return video_map(labels, tubes, protocol, videos).metrics

    grid = {}
    for min_score in sorted({0.0, *min_scores}):
        kept = detections.take(detections.score >= min_score)
        tubes = link_with_mmaction(labels, kept, min(MIN_LENGTHS))
        # The length only filters finished tubes, so one slow run serves every length.
        lengths = np.bincount(tubes.track)[tubes.track]
        for min_length in MIN_LENGTHS:
            grid[min_score, min_length] = score(tubes.take(lengths >= min_length))
    peer = pd.DataFrame(grid)
    tracked = link_tracks(detections)
    rows = {
        "ours": score(make_tubes(tracked)),
        "ours, untrimmed": score(make_tubes(tracked, level=0)),
        "MMAction2, defaults": grid[0.0, DEFAULT_LENGTH],
        "MMAction2, best": peer.max(axis=1).round(2),
        "  at least score": {name: setting[0] for name, setting in peer.idxmax(axis=1).items()},
        "  at least frames": {name: setting[1] for name, setting in peer.idxmax(axis=1).items()},
    }
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truth", type=Path, help="a *-GT.pkl file")
    parser.add_argument("detections", type=Path, help="a results CSV; its tracks are not used")
    with_tubes = [name for name, protocol in PROTOCOLS.items() if protocol.tubes]
    parser.add_argument("--protocol", choices=with_tubes, default="act")
    parser.add_argument("--split", type=int, default=1)
    parser.add_argument("--min-scores", type=float, nargs="+", default=MIN_SCORES)
    args = parser.parse_args()
    labels, detections = read_tube_pickle(args.truth, args.split), read_results(args.detections)
    print(
        compare(labels, detections, args.protocol, args.min_scores).to_string(float_format="%.2f")
    )


if __name__ == "__main__":
    main()
