"""What keeps ``import mmaction.models`` from working."""

import sys
from importlib.metadata import version
from pathlib import Path
from types import ModuleType


def explain_missing_opengl() -> None:
    """Name the remedy when OpenCV's desktop build, which the stack requires, lacks libGL.

    No requirement can prevent it: the builds share a folder, and pip writes the desktop one last.
    """
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f"OpenCV cannot load ({error}). On a server with no display, replace it:\n"
            f"    {sys.executable} -m pip install --force-reinstall --no-deps "
            "opencv-contrib-python-headless"
        ) from error


def make_mmaction_importable() -> None:
    """Fill the gap in the mmaction2 wheel, and skip models that need an old ``transformers``."""
    import mmaction
    from mmaction.utils import dependency

    if not (Path(mmaction.__file__).parent / "models/localizers/drn").is_dir():
        package = ModuleType("mmaction.models.localizers.drn")
        module = ModuleType(f"{package.__name__}.drn")
        vars(module)["DRN"] = None
        sys.modules.update({package.__name__: package, module.__name__: module})

    if dependency.WITH_MULTIMODAL and not version("transformers").startswith("4."):
        dependency.WITH_MULTIMODAL = False
