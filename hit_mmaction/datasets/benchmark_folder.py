"""Where a benchmark of tubes keeps its labels and videos."""

from pathlib import Path

from hit_mmaction.video.finding import find_video

VIDEO_FOLDERS = ("Frames", "rgb-images", "videos", "trainval")


def label_pickles(root: Path) -> list[Path]:
    """The ``*GT.pkl`` files in the folder, or else where MultiSports' download has its own."""
    return sorted(root.glob("[!.]*GT.pkl")) or sorted(root.glob("trainval/[!.]*GT.pkl"))


def benchmark_video(root: Path, name: str) -> Path:
    """A video's file or frame folder. If it is missing, a path that says where it was sought."""
    folders = [root / folder for folder in VIDEO_FOLDERS if (root / folder).is_dir()]
    found = filter(None, (find_video(folder, name) for folder in folders))
    return next(found, (folders[0] if folders else root / "videos") / name)
