"""The wheel, as built from a clone that has no symbolic links and for a machine without decord."""

import shutil
import subprocess
import sys
import zipfile
from email import message_from_bytes
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
BUILD = """
import platform, setuptools.build_meta
platform.machine = lambda: "aarch64"
setuptools.build_meta.build_wheel("dist")
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    clone = tmp_path_factory.mktemp("a clone")
    ignore = shutil.ignore_patterns("__pycache__", "configs")
    for folder in ("hit_mmaction", "configs", "tools/empty_decord"):
        shutil.copytree(ROOT / folder, clone / folder, ignore=ignore)
    (clone / "hit_mmaction/.mim/configs").write_text("../../configs")
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    subprocess.run([sys.executable, "-c", BUILD], cwd=clone, check=True)
    with zipfile.ZipFile(*clone.glob("dist/*.whl")) as archive:
        yield archive


def test_it_holds_every_file_of_the_package_and_every_config(wheel):
    def files(folder, start):
        paths = (path for path in (ROOT / folder).rglob("*") if path.is_file())
        kept = (path.relative_to(ROOT).as_posix() for path in paths if path.suffix != ".pyc")
        return {start + name for name in kept if name != "hit_mmaction/.mim/configs"}

    expected = files("hit_mmaction", "") | files("configs", "hit_mmaction/.mim/")
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_on_arm_mmaction2_comes_with_an_empty_decord(wheel):
    (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
    listed = map(Requirement, message_from_bytes(wheel.read(name)).get_all("Requires-Dist"))
    arm = dict(platform_system="Linux", platform_machine="aarch64", extra="")
    needed = {each.name: each for each in listed if not each.marker or each.marker.evaluate(arm)}
    assert "mmaction2" in needed
    assert Path(unquote(urlsplit(needed["decord"].url).path), "pyproject.toml").is_file()
