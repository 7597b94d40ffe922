"""Watch a day of video played fast, and print memory, threads and open files for each hour.

    python tests/watch/soak.py [HOURS]

One camera never breaks. Two more refuse or break off all the time. The models are stand-ins, so
that what is measured is the path around them.
"""

import itertools
import multiprocessing
import random
import sys
import tempfile
import time
import warnings
from collections import Counter
from fractions import Fraction
from pathlib import Path

import av
import psutil
from stand_ins import LYING, STANDING, film, inferencer, web_server

from hit_mmaction.watch import camera_run

FPS = 1
# Somebody comes in, lies down and leaves, every two minutes.
SCENE = [[]] * 100 + [STANDING] * 8 + [LYING] * 8 + [STANDING] * 4


def serve(video, hosts):
    with av.open(video) as source:
        packets = [(bytes(each), each.is_keyframe) for each in source.demux() if each.size]

    def answer(request):
        if request.command == "POST" or (request.path != "/steady" and random.random() < 0.3):
            return request.reply(random.choice([200] * 19 + [503]))
        request.reply(200)
        # The others break off during the event or after it.
        length = None if request.path == "/steady" else random.randrange(110, 130)
        with av.open(video) as source, av.open(request.wfile, "w", "mpegts") as out:
            stream = out.add_stream_from_template(source.streams.video[0])
            played = itertools.islice(itertools.cycle(packets), length)
            for number, (content, is_key) in enumerate(played):
                packet = av.Packet(content)
                packet.stream, packet.is_keyframe = stream, is_key
                packet.time_base, packet.pts, packet.dts = Fraction(1, FPS), number, number
                out.mux(packet)

    with web_server(answer) as host:
        hosts.put(host)
        time.sleep(86400)


def main(hours):
    warnings.simplefilter("ignore")
    camera_run.LOG.disabled, camera_run._LONGEST_PAUSE = True, 1.0
    with tempfile.TemporaryDirectory() as folder:
        video, out = film(Path(folder, "scene.ts"), SCENE, FPS), Path(folder, "out")
        hosts = multiprocessing.Queue()
        multiprocessing.Process(target=serve, args=(video, hosts), daemon=True).start()
        url, process = f"http://{hosts.get()}", psutil.Process()
        cameras = [f"{url}/{name}" for name in ("steady", "first", "second")]
        options = dict(out=out, webhook=url, blur="bodies", disk_limit="2MB")
        counts, hour = Counter(), 1
        print("hour  memory (MB)  threads  files  disk (kB)  events  losses")
        for record in inferencer().watch(cameras, **options):
            counts[record.type] += 1
            if record.camera == "steady" and (record.video_time or 0) > 3600 * hour:
                disk = sum(file.stat().st_size for file in out.rglob("*.*") if file.is_file())
                print(
                    f"{hour:4} {process.memory_info().rss / 1e6:12.1f} {process.num_threads():8}"
                    f"{process.num_fds():7} {disk / 1e3:10.0f} {counts['start']:7}"
                    f"{counts['camera_down']:8}",
                    flush=True,
                )
                if (hour := hour + 1) > hours:
                    break


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 24)
