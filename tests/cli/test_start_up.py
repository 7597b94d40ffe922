import subprocess
import sys
from pathlib import Path

STORED = Path(__file__).parents[1] / "stored"


def test_a_model_of_our_own_parts_loads_without_the_slowest_libraries():
    program = f"""
import sys
from hit_mmaction.upstream.command import tune_command
tune_command(runs_a_model=True)
import hit_mmaction.inference.detection, hit_mmaction.perception.huggingface_detector
from hit_mmaction.inference.loading import load_model
load_model({str(STORED / "model_v3.pth")!r})
slow = "mmaction.models", "mmdet", "torchvision", "transformers", "torch.distributed.fsdp"
assert not (loaded := set(slow) & set(sys.modules)), loaded
import transformers
"""
    subprocess.run([sys.executable, "-c", program], check=True)
