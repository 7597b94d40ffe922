"""Models that see a bright block as a person, who lies if it is wide, and servers to watch."""

import http.server
import json
import threading
import time
from contextlib import contextmanager
from fractions import Fraction
from types import SimpleNamespace
from unittest import mock

import av
import cv2
import numpy as np
import torch

from hit_mmaction.apis.inferencer import HITInferencer
from hit_mmaction.datasets.scenes import EntityRules
from hit_mmaction.inference.loading import ActionModel
from hit_mmaction.perception import networks
from hit_mmaction.perception.settings import PerceptionSettings
from hit_mmaction.video.sampling import Sampling

FPS, SIZE = 10, (128, 96)
STANDING, LYING = (44, 36, 68, 88), (36, 52, 80, 88)


class BlockDetector:
    scores_run_low = False

    def __init__(self, seconds=0.0):
        self.class_names, self.seconds, self.looks = {0: "person"}, seconds, []

    def __call__(self, frames, size):
        self.looks.append(threading.current_thread().name)
        time.sleep(self.seconds)
        found = []
        for frame in frames:
            is_bright = (frame.rgb(size)[..., 1] > 80).astype(np.uint8)
            blocks = cv2.connectedComponentsWithStats(is_bright)[2][1:]
            rows = [(x, y, x + w, y + h, 0.9, 0) for x, y, w, h, area in blocks if area > 100]
            found.append(np.array(rows, np.float32).reshape(-1, 6))
        return found


class ShapeNetwork:
    roi_head = SimpleNamespace(bbox_head=SimpleNamespace(num_classes=1, background_class=False))

    def test_step(self, batch):
        boxes = batch["data_samples"][0].proposals.bboxes
        width, height = (boxes[:, 2:] - boxes[:, :2]).T
        scores = torch.where(width > height, 0.9, 0.05)[:, None]
        return [SimpleNamespace(pred_instances=SimpleNamespace(scores=scores))]


def shape_model():
    sampling = Sampling(fps=FPS, clip_len=2, stretch=5, pass_len=2, short_side=SIZE[1])
    return ActionModel(
        ShapeNetwork(), ("lying",), {}, sampling, EntityRules(), PerceptionSettings()
    )


def inferencer(detector=None, **options):
    with mock.patch.object(networks, "_load_detector", return_value=detector or BlockDetector()):
        return HITInferencer(shape_model(), device="cpu", **options)


def picture(*boxes):
    """People are chequered, so that blurring shows."""
    image = np.full((*SIZE[::-1], 3), 20, np.uint8)
    for left, top, right, bottom in boxes:
        y, x = np.mgrid[top:bottom, left:right]
        image[top:bottom, left:right] = np.where((x // 2 + y // 2) % 2, 250, 130)[..., None]
    return image


def film(path, boxes, fps=FPS):
    """A video with one box, or a list of them, in each frame."""
    with av.open(str(path), "w") as container:
        options = dict(preset="ultrafast", crf="10", g="5", threads="1")
        stream = container.add_stream("libx264", rate=fps, options=options)
        stream.width, stream.height = SIZE
        for number, shown in enumerate(boxes):
            image = picture(*(shown if isinstance(shown, list) else [shown]))
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@contextmanager
def web_server(answer):
    """Call ``answer(request)`` for each. A post's JSON is ``request.record``."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            answer(self)

        def do_POST(self):
            self.record = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer(self)

        def reply(self, status, body=b""):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # The client hangs up when it is stopped.
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
