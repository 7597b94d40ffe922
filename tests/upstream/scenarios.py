"""Things that users do with the OpenMMLab stack, each tried with and without the repairs.

``python scenarios.py FOLDER bare|repaired`` tries them all and writes ``FOLDER/outcomes.json``.
"""

import json
import os
import resource
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import ModuleType
from unittest import mock

import numpy as np
import torch
from mmengine.model import BaseModel
from mmengine.runner import Runner
from mmengine.runner.checkpoint import CheckpointLoader

SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def outcome(name, folder):
    try:
        return SCENARIOS[name](Path(folder))
    except Exception as error:
        return f"{type(error).__name__}: {error}"


class Line(BaseModel):
    def __init__(self):
        super().__init__()
        self.line = torch.nn.Linear(1, 1)
        self.register_buffer("ballast", torch.zeros(100_000))

    def forward(self, x, mode):
        y = self.line(x)
        self.dtype = y.dtype
        return {"loss": (y - 3 * x).square().mean()}


# Describing the machine takes longer than the training.
@mock.patch.object(Runner, "_log_env", lambda *_: None)
def make_runner(folder, steps, *, resume=False, wrapper="OptimWrapper", keep=-1):
    torch.manual_seed(0)
    return Runner(
        Line(),
        str(folder),
        train_dataloader=torch.utils.data.DataLoader([{"x": torch.ones(1)}] * 4),
        train_cfg=dict(by_epoch=False, max_iters=steps),
        optim_wrapper=dict(type=wrapper, optimizer=dict(type="SGD", lr=0.05, momentum=0.5)),
        param_scheduler=dict(type="MultiStepLR", by_epoch=False, milestones=[3], end=100),
        default_hooks=dict(
            checkpoint=dict(type="CheckpointHook", by_epoch=False, interval=1, max_keep_ckpts=keep)
        ),
        resume=resume,
        log_level="ERROR",
        default_scope=None,
    )


def train(*args, **kwargs):
    return make_runner(*args, **kwargs).train()


def resumed_step(folder):
    runner = make_runner(folder, 20, resume=True)
    runner.load_or_resume()
    return runner.iter


@contextmanager
def unchecked_loading():
    """What users resort to on the bare stack, which lets its later faults show."""
    with mock.patch.dict(os.environ, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"):
        yield


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


class Touch:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def weights(model):
    return [parameter.item() for parameter in model.parameters()]


def saved(folder):
    return sorted(path.name for path in folder.glob("*.pth"))


@scenario
def plain_training(folder):
    return weights(train(folder, 5, keep=2)), saved(folder)


@scenario
def resume(folder):
    train(folder, 2)
    return weights(train(folder, 5, resume=True))


@scenario
def code_in_file(folder):
    torch.save({"state_dict": Touch(folder / "ran")}, folder / "code.pth")
    with suppress(Exception):
        CheckpointLoader.load_checkpoint(str(folder / "code.pth"))
    return "ran" if (folder / "ran").exists() else "did not run"


@scenario
def code_at_url(folder):
    torch.save({"state_dict": Touch(folder / "ran")}, folder / "code.pth")
    torch.save({"value": 7}, folder / "plain.pth")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with (
        HTTPServer(("127.0.0.1", 0), handler) as server,
        mock.patch.dict(os.environ, TORCH_HOME=str(folder), no_proxy="127.0.0.1"),
    ):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert CheckpointLoader.load_checkpoint(f"{url}/plain.pth") == {"value": 7}
        with suppress(Exception):
            CheckpointLoader.load_checkpoint(f"{url}/code.pth")
        server.shutdown()
    return "ran" if (folder / "ran").exists() else "did not run"


@scenario
def code_in_meta(folder):
    train(folder, 1)
    checkpoint = torch.load(folder / "iter_1.pth", weights_only=False)
    checkpoint["meta"]["config"] = f"open({str(folder / 'ran')!r}, 'w').close()"
    torch.save(checkpoint, folder / "iter_1.pth")
    with unchecked_loading():
        assert resumed_step(folder) == 1
    return "ran" if (folder / "ran").exists() else "did not run"


@scenario
def failed_save(folder):
    train(folder, 1, keep=1)
    with unchecked_loading(), full_disk():
        try:
            train(folder, 2, keep=1, resume=True)
        except OSError as error:
            return error.strerror, saved(folder)


@scenario
def killed_save(folder):
    def write_half_and_die(_backend, contents, path):
        Path(path).write_bytes(contents[: len(contents) // 2])
        os._exit(9)

    train(folder, 1, keep=1)
    with unchecked_loading():
        if (child := os.fork()) == 0:
            try:
                with mock.patch("mmengine.fileio.LocalBackend.put", write_half_and_die):
                    train(folder, 2, keep=1, resume=True)
            finally:
                os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
        return resumed_step(folder)


@scenario
def stopped_before_first_last_checkpoint(folder):
    save = Runner.save_checkpoint

    def save_and_stop(*args, **kwargs):
        save(*args, **kwargs)
        raise KeyboardInterrupt

    with mock.patch.object(Runner, "save_checkpoint", save_and_stop), suppress(KeyboardInterrupt):
        train(folder, 1)
    return resumed_step(folder)


@scenario
def empty_last_checkpoint(folder):
    train(folder, 10)
    (folder / "last_checkpoint").write_text("")
    return resumed_step(folder)


@scenario
def moved_folder(folder):
    train(folder / "old", 2)
    return resumed_step((folder / "old").rename(folder / "new"))


@scenario
def deleted_last_checkpoint(folder):
    train(folder, 2)
    (folder / "last_checkpoint").unlink()
    return resumed_step(folder)


@scenario
def deleted_checkpoints(folder):
    train(folder, 1)
    (folder / "iter_1.pth").unlink()
    return resumed_step(folder)


@scenario
def amp(folder):
    train(folder, 2, wrapper="AmpOptimWrapper")
    model = train(folder, 5, wrapper="AmpOptimWrapper", resume=True)
    return str(model.dtype), weights(model)


@scenario
def tube_iou(_folder):
    from mmaction.evaluation.functional.multisports_utils import iou3dt_voc

    first, second = (np.array([[t, 0, 0, 9, 9] for t in range(s, s + 5)], float) for s in (0, 2))
    return float(iou3dt_voc(first, second))


@scenario
def ava_class_without_truth(_folder):
    from mmaction.evaluation.functional.ava_evaluation.metrics import compute_average_precision

    return str(compute_average_precision(None, None))


@scenario
def mmcv_ops(_folder):
    from mmcv.ops import RoIAlign

    return RoIAlign.__name__


@scenario
def mmcv_compiler(_folder):
    from mmcv.utils import collect_env

    with mock.patch("mmcv.utils.env.mmengine_collect_env", dict):
        return collect_env()["MMCV Compiler"]


@scenario
def import_models(_folder):
    import mmaction.models  # noqa: F401
    from mmdet.registry import MODELS

    return "AVARoIHead" in MODELS


def bare_stack_only(folder):
    """Faults whose repaired side needs processes of its own, or that hide behind another."""
    from mmengine.dist import init_dist
    from mmengine.model import MMDistributedDataParallel

    @scenario
    def launcher(_folder):
        init_dist("pytorch", "gloo")

    @scenario
    def ddp(_folder):
        torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=0, world_size=1)
        try:
            MMDistributedDataParallel(module=Line(), device_ids=[0])
        finally:
            torch.distributed.destroy_process_group()

    @scenario
    def multimodal(_folder):
        # A parent that is only a path lets the subpackage be tried despite the missing module.
        import mmaction

        parent = sys.modules["mmaction.models"] = ModuleType("mmaction.models")
        parent.__path__ = [str(Path(mmaction.__file__).parent / "models")]
        import mmaction.models.multimodal

    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="0")


if __name__ == "__main__":
    root, side = Path(sys.argv[1]), sys.argv[2]
    if side == "bare":
        bare_stack_only(root)
    else:
        from hit_mmaction.upstream import apply_repairs

        apply_repairs()
    outcomes = {name: outcome(name, tempfile.mkdtemp(dir=root)) for name in SCENARIOS}
    (root / "outcomes.json").write_text(json.dumps(outcomes))
