"""Read weights from a file, a URL or Hugging Face, running no code, and check that they fit."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

import huggingface_hub
import safetensors.torch
import torch
from torch import Tensor
from tqdm import tqdm

from hit_mmaction.errors import InputError
from hit_mmaction.runtime.cache import CacheEntry
from hit_mmaction.runtime.revisions import pinned_revision
from hit_mmaction.upstream.checkpoint_contents import allow_mmengine_contents, unreadable

FILE_SUFFIXES = (".pth", ".pt", ".bin", ".ckpt", ".pkl", ".pyth", ".tar", ".safetensors")
HUB_FILE = "model.safetensors"
TIMEOUT_SECONDS = 30

State = dict[str, Tensor]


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
        try:
            return _read(hub_file(source, remedy), source, ".safetensors")
        except InputError:
            if not _downloaded(source, HUB_FILE):
                raise
        return _read(hub_file(source, remedy, afresh=True), source, ".safetensors")
    if path.is_dir():
        raise InputError(f"{source} is a folder. Give the checkpoint file in it.")
    elif not path.exists():
        raise InputError(
            f"{source}: no such file. Give a checkpoint's path, its URL or a Hugging Face name. "
            f"{remedy}".rstrip()
        )
    return _read(path, source, path.suffix)


def weights_of(checkpoint: Mapping) -> State:
    """A checkpoint's tensors, without the wrappers that training tools put around them."""
    for wrapper in ("state_dict", "model"):
        if isinstance(checkpoint.get(wrapper), Mapping):
            checkpoint = checkpoint[wrapper]
    return {
        re.sub(r"^(module\.|_orig_mod\.)+", "", str(name)): value
        for name, value in checkpoint.items()
        if isinstance(value, Tensor)
    }


def weight_shapes(state: Mapping[str, Tensor]) -> dict[str, list[int]]:
    """By name. Frozen batch norm never reads its counter, and older files have none."""
    return {
        name: list(value.shape)
        for name, value in state.items()
        if isinstance(value, Tensor) and not name.endswith("num_batches_tracked")
    }


def require_fit(
    wanted: State, state: State, heading: str, advice: str, *, allow_spare: bool = False
) -> None:
    """Raise an ``InputError`` that lists the faults, unless ``state`` fills all of ``wanted``.

    Args:
        wanted: A network's own weights.
        state: What is to be loaded into it.
        heading: The error's first line.
        advice: Its last.
        allow_spare: Whether ``state`` may hold more.
    """
    needed, given = weight_shapes(wanted), weight_shapes(state)
    faults = {
        "left unfilled": [name for name in needed if name not in given],
        "of another shape": [
            f"{name} ({given[name]} in the file, {shape} here)"
            for name, shape in needed.items()
            if given.get(name, shape) != shape
        ],
        "with no place in it": [name for name in given if name not in needed and not allow_spare],
    }
    lines = [
        f"  {len(names)} weights {fault}: {', '.join(names[:3])}{', ...' * (len(names) > 3)}"
        for fault, names in faults.items()
        if names
    ]
    if lines:
        raise InputError("\n".join([f"{heading}:", *lines, advice]))


def _is_hub_name(source: str) -> bool:
    """``owner/model`` could be a path too, and a mistyped path should not go to the network."""
    return (
        re.fullmatch(r"\w[\w-]*/[\w.-]+", source) is not None
        and not source.endswith(FILE_SUFFIXES)
        and not Path(source).exists()
    )


def hub_file(name: str, remedy: str, *, file: str = HUB_FILE, afresh: bool = False) -> Path:
    """A file of a Hugging Face model. One that was downloaded before needs no network."""
    try:
        if not afresh and (cached := _downloaded(name, file)):
            return cached
        revision = pinned_revision(name)
        return Path(
            huggingface_hub.hf_hub_download(name, file, revision=revision, force_download=afresh)
        )
    except Exception as error:  # The hub lets its HTTP client's own errors through.
        raise _failed_download(f"{file} of {name} on Hugging Face", error, remedy) from error


def _downloaded(name: str, file: str) -> Path | None:
    cached = huggingface_hub.try_to_load_from_cache(name, file, revision=pinned_revision(name))
    return Path(cached) if isinstance(cached, str) else None


def _read_url(url: str, remedy: str) -> dict:
    import requests

    parts = urlsplit(url)
    suffix = Path(parts.path).suffix
    shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"  # with no secrets

    def fetch() -> bytes:
        try:
            content = _download(url)
        except requests.RequestException as error:
            raise _failed_download(shown, error, remedy) from error
        _read(content, shown, suffix)  # This keeps a proxy's login page out of the cache.
        return content

    return _read(bytes(CacheEntry("weights", url).get(fetch)), shown, suffix)


def _download(url: str) -> bytes:
    import requests

    content = io.BytesIO()
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        with tqdm.wrapattr(content, "write", total=size, desc="Weights", disable=None) as counted:
            for chunk in response.iter_content(1 << 20):
                counted.write(chunk)
    return content.getvalue()


def _failed_download(wanted: str, error: Exception, remedy: str) -> InputError:
    response = getattr(error, "response", None)
    cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
    return InputError(
        f"Could not download {wanted} ({cause}).\n"
        f"Fetch it another way, and give the file's path in its place. {remedy}".rstrip()
    )


def _read(file: Path | bytes, name: str, suffix: str) -> dict:
    allow_mmengine_contents()
    try:
        if suffix != ".safetensors":
            stream = file if isinstance(file, Path) else io.BytesIO(file)
            contents = torch.load(stream, map_location="cpu", weights_only=True)
        elif isinstance(file, Path):
            contents = safetensors.torch.load_file(file)
        else:
            contents = safetensors.torch.load(file)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # Damaged bytes raise almost anything in an unpickler.
        raise unreadable(name, error) from None
    if not isinstance(contents, dict):
        raise InputError(f"{name} holds a {type(contents).__name__}, not weights by name.")
    return contents
