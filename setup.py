"""The two parts of packaging that setup.cfg cannot say."""

import platform
import shutil
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
# As in the marker of mmaction2 in setup.cfg.
HAS_DECORD = (platform.system(), platform.machine()) in {("Linux", "x86_64"), ("Windows", "AMD64")}


class BuildWithConfigs(build_py):
    """Copies the configs to where ``mim`` looks. A clone's link to them may be a plain file."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            shutil.rmtree(target := Path(self.build_lib, "hit_mmaction/.mim/configs"), True)
            shutil.copytree(ROOT / "configs", target, ignore=shutil.ignore_patterns("__pycache__"))


class WithMMAction(Distribution):
    """MMAction2 requires decord, which we never use. Where it has no build, an empty one stands in.

    pip has no other way to pass over a requirement of a requirement.
    """

    def parse_config_files(self, *args: object, **kwargs: object) -> None:
        super().parse_config_files(*args, **kwargs)
        if not HAS_DECORD:
            stand_in = f"decord @ {(ROOT / 'tools/empty_decord').as_uri()}"
            self.install_requires = [*self.install_requires, stand_in, "mmaction2==1.2.0"]
            self.metadata.install_requires = self.install_requires


setup(distclass=WithMMAction, cmdclass={"build_py": BuildWithConfigs})
