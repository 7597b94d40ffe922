"""Write a benchmark's labels as CVAT exports, one a video, and a list of its test videos.

python tools/labels_to_cvat.py ucf/UCF101v2-GT.pkl cvat --videos-per-class 5
hit import cvat --videos ucf/videos --test-videos cvat/test_videos.txt --out my_set
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import quote

from hit_mmaction.datasets.formats.cvat_export import write_cvat
from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle
from hit_mmaction.datasets.video_groups import actions_by_video
from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path
from hit_mmaction.structures.actions import Labels


def training_videos(labels: Labels, per_class: int | None) -> list[str]:
    """All of them, or the first ``per_class`` that show each class."""
    if per_class is None:
        return list(labels.subsets["train"])
    shown, chosen = actions_by_video(labels), []
    counts: Counter[int] = Counter()
    for name in labels.subsets["train"]:
        if any(counts[action] < per_class for action in shown[name]):
            chosen.append(name)
            counts.update(shown[name])
    return chosen


def export(labels: Labels, folder: Path, per_class: int | None = None) -> int:
    """Write the exports and ``test_videos.txt``, and give the number of videos."""
    names = [*training_videos(labels, per_class), *labels.subsets["test"]]
    paths = {name: folder / f"{quote(name, safe='')}.xml" for name in names}
    if others := set(folder.glob("*.xml")) - set(paths.values()):
        raise InputError(f"{min(others)} would be imported with these. Choose an empty folder.")
    index = {name: number for number, name in enumerate(labels.videos)}
    for name, path in paths.items():
        video, boxes = labels.videos[name], labels.boxes.take(labels.boxes.video == index[name])
        write_cvat(path, boxes, source=name, num_frames=video.num_frames, size=video.size)
    with atomic_path(folder / "test_videos.txt") as partial:
        partial.write_text("".join(f"{name}\n" for name in labels.subsets["test"]), "utf-8")
    return len(paths)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pickle", type=Path, help="a file such as UCF101v2-GT.pkl")
    parser.add_argument("out", type=Path, help="the folder to write")
    parser.add_argument("--videos-per-class", type=int, help="to train on (default: all)")
    parser.add_argument("--split", type=int, default=1)
    args = parser.parse_args()
    try:
        count = export(read_tube_pickle(args.pickle, args.split), args.out, args.videos_per_class)
    except (InputError, OSError) as error:
        sys.exit(str(error))
    print(f"Wrote the labels of {count} videos and test_videos.txt to {args.out}")


if __name__ == "__main__":
    main()
