import subprocess
import sys
from pathlib import Path

GRAPH = Path(__file__).parents[1] / "stored/export_v1/backbone.onnx"
PROGRAM = """
import signal, sys
from hit_mmaction.runtime.graph import Graph
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
first, second = Graph(sys.argv[1]), Graph(sys.argv[1])
del first, second
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_still_works_after_graphs_have_come_and_gone():
    done = subprocess.run([sys.executable, "-c", PROGRAM, GRAPH], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "interrupted\n")
