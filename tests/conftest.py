from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Real data and reference values, which are kept beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the real data and reference values in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def scheduler():
    """The address of a Dask cluster on loopback. Its workers are threads, and import nothing."""
    from distributed import LocalCluster

    where = dict(host="127.0.0.1", protocol="tcp", dashboard_address=None)
    where["scheduler_kwargs"] = dict(dashboard_address="127.0.0.1:0")
    workers = dict(n_workers=2, threads_per_worker=1, processes=False, memory_limit=0)
    with LocalCluster(**where, **workers) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(scope="session")
def demo_data(tmp_path_factory):
    """A folder of the demo's videos, labels and entity files."""
    from hit_mmaction.demo.generator import generate

    folder = tmp_path_factory.mktemp("demo_data")
    generate(folder, dict(train=6, val=1, test=3), seed=1)
    return folder


@pytest.fixture(scope="session")
def runner_for(tmp_path_factory):
    """Builds the runner that ``mim`` would, from a shipped config and ``--cfg-options``."""
    from mmengine import Config
    from mmengine.runner import Runner

    from hit_mmaction.files import shipped_configs

    def build(name, options):
        config = Config.fromfile(shipped_configs() / name)
        folder = tmp_path_factory.mktemp("run")
        quiet = dict(work_dir=str(folder), experiment_name=folder.name, log_level="ERROR")
        config.randomness = dict(seed=0)
        config.merge_from_dict({**quiet, **options})
        # Reformatting the whole config for the log takes longer than most of these runs.
        config.__dict__["_format_python_code"] = False
        return Runner.from_cfg(config)

    return build
