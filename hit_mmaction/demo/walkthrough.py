"""The whole product on generated data: train, test, and annotate a video."""

from pathlib import Path

from mmengine import Config
from mmengine.runner import Runner

from hit_mmaction.apis.inferencer import HITInferencer
from hit_mmaction.datasets.formats.dataset_file import read_dataset
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.demo.generator import CUES, generate
from hit_mmaction.engine.checkpoint_hook import FINAL_NAME
from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.metric import RESULTS_NAME
from hit_mmaction.evaluation.scoring import FRAME_MAP, Evaluation, frame_map
from hit_mmaction.files import shipped_configs

_MARK = ".hit_demo"


def run_demo(folder: Path) -> Evaluation:
    """Work in ``folder``, print what happens, and give the test result."""
    if folder.exists() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise InputError(f"{folder} holds files that are not the demo's. Give another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    data, run = folder / "data", folder / "run"
    print(f"1/4 Drawing videos in {data}", flush=True)
    generate(data, dict(train=10, val=2, test=4))

    print(f"2/4 Training in {run}", flush=True)
    config = Config.fromfile(shipped_configs() / "hit_demo.py")
    config.merge_from_dict(dict(data_root=str(data), work_dir=str(run), log_level="ERROR"))
    config.randomness = dict(seed=0)
    runner = Runner.from_cfg(config)
    runner.train()

    print("3/4 Testing on unseen videos", flush=True)
    runner.test()
    labels, videos = read_dataset(data)
    found = read_results(run / RESULTS_NAME.format(source="detected"))
    result = frame_map(labels, found, "act", labels.subsets["test"])
    for cue, pair in CUES.items():
        for name in pair:
            print(f"    {result.per_action[FRAME_MAP][name]:5.1f}  {name} (cue: {cue})")
    print(f"    {result.metrics[FRAME_MAP]:5.1f}  frame mAP@0.5, protocol act")

    print("4/4 Annotating one video of each cue", flush=True)
    inferencer = HITInferencer(run / FINAL_NAME, entities=data)
    for cue, name in zip(CUES, labels.subsets["test"][::2], strict=False):
        out = folder / "annotated"
        done = inferencer.write(videos[name], out, name=cue, details=True, progress=False)
        print(f"    {done.folder / 'annotated.mp4'}")
    print("Each has a timeline.html beside it, to open in a browser.")
    return result
