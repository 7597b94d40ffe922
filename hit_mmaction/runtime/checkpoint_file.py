"""Read weights from a file, a URL or Hugging Face, without running any code in them."""

import hashlib
import re
from pathlib import Path
from urllib.parse import urlsplit

import huggingface_hub
import requests
import safetensors.torch
import torch
from tqdm import tqdm

from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path, cache_folder
from hit_mmaction.upstream.checkpoints import allow_mmengine_contents, unreadable

FILE_SUFFIXES = (".pth", ".pt", ".bin", ".ckpt", ".pkl", ".pyth", ".tar", ".safetensors")
HUB_FILE = "model.safetensors"
TIMEOUT_SECONDS = 30


def read_checkpoint(source: str | Path, remedy: str = "") -> dict:
    """Load a checkpoint onto the CPU. A download is made once and kept.

    Args:
        source: A path, an HTTP(S) URL, or a Hugging Face name such as ``timm/resnet50.a1_in1k``.
        remedy: What else the user can do, said after a missing file or a failed download.
    """
    source = str(source)
    if source.startswith(("http://", "https://")):
        return _read_url(source, remedy)
    path = Path(source).expanduser()
    if _is_hub_name(source):
        path = _hub_file(source, remedy)
    elif path.is_dir():
        raise InputError(f"{source} is a folder. Give the checkpoint file in it.")
    elif not path.exists():
        raise InputError(
            f"{source}: no such file. Give a checkpoint's path, its URL or a Hugging Face name. "
            f"{remedy}".rstrip()
        )
    return _read_file(path, source)


def _is_hub_name(source: str) -> bool:
    """``owner/model`` could be a path too, and a mistyped path should not go to the network."""
    return (
        re.fullmatch(r"\w[\w-]*/[\w.-]+", source) is not None
        and not source.endswith(FILE_SUFFIXES)
        and not Path(source).exists()
    )


def _hub_file(name: str, remedy: str) -> Path:
    try:
        cached = huggingface_hub.try_to_load_from_cache(name, HUB_FILE)
        return Path(
            cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(name, HUB_FILE)
        )
    except Exception as error:  # The hub lets its HTTP client's own errors through.
        raise _failed_download(f"{HUB_FILE} of {name} on Hugging Face", error, remedy) from error


def _read_url(url: str, remedy: str) -> dict:
    digest = hashlib.sha256(url.encode()).hexdigest()[:12]
    path = cache_folder("weights") / f"{digest}-{Path(urlsplit(url).path).name}"
    if path.exists():
        return _read_file(path, str(path))
    with atomic_path(path) as partial:
        try:
            _download(url, partial)
        except requests.RequestException as error:
            raise _failed_download(url, error, remedy) from error
        # Reading it first keeps a proxy's login page out of the cache.
        return _read_file(partial, url)


def _download(url: str, path: Path) -> None:
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        with (
            path.open("wb") as file,
            tqdm.wrapattr(file, "write", total=size, desc="Weights", disable=None) as counted,
        ):
            for chunk in response.iter_content(1 << 20):
                counted.write(chunk)


def _failed_download(wanted: str, error: Exception, remedy: str) -> InputError:
    response = getattr(error, "response", None)
    cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
    return InputError(
        f"Could not download {wanted} ({cause}).\n"
        f"Fetch it another way, and give the file's path in its place. {remedy}".rstrip()
    )


def _read_file(path: Path, name: str) -> dict:
    allow_mmengine_contents()
    try:
        if path.suffix == ".safetensors":
            contents = safetensors.torch.load_file(path)
        else:
            contents = torch.load(path, map_location="cpu", weights_only=True)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # Damaged bytes raise almost anything in an unpickler.
        raise unreadable(name, error) from None
    if not isinstance(contents, dict):
        raise InputError(f"{name} holds a {type(contents).__name__}, not weights by name.")
    return contents
