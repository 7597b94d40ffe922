import numpy as np
import pytest

from hit_mmaction.datasets.formats.events_file import VideoEvents, write_events
from hit_mmaction.outputs.timeline_page import write_timeline
from hit_mmaction.structures.results import Event
from hit_mmaction.video.writer import VideoWriter
from tests.browsing import browser, chromium  # noqa: F401

FPS, SIZE = 10, (64, 48)


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """Ten seconds, under a name that an address must quote."""
    path = tmp_path_factory.mktemp("videos") / "a #1? 50% 走.mp4"
    with VideoWriter(path, SIZE, FPS) as writer:
        for shade in range(10 * FPS):
            writer.write(np.full((*SIZE[::-1], 3), shade, np.uint8))
    return path


@pytest.fixture
def write_results(tmp_path):
    """Writes a video's page and events, given as track, action, start, end, score and zone.

    Track ``n`` is 10 pixels wide, and moves right from ``10 * n`` by a pixel each second.
    """

    def write(rows, *, name="yard", folder="yard", duration=10, video=None, **more):
        events = [
            Event(track, action, start, end, score, round(FPS * start), round(FPS * end) - 1, *zone)
            for track, action, start, end, score, *zone in rows
        ]
        summary = VideoEvents(
            video=name,
            size=SIZE,
            num_frames=FPS * duration,
            dropped_frames=0,
            duration=duration,
            min_duration=0,
            events=events,
            **{"incomplete": None, "thresholds": dict(run=0.5, wave=0.5, swim=0.5), **more},
        )
        tracks = {
            n: [(0, 10 * n, 0, 10 * n + 10, 40 - n), (10, 10 * n + 10, 0, 10 * n + 20, 40 - n)]
            for n in range(4)
        }
        page = tmp_path / "out" / folder / "timeline.html"
        write_timeline(page, summary, tracks=tracks, fps=FPS, video_file=video)
        write_events(page.with_name("events.json"), summary)
        return page

    return write
