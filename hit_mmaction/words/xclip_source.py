"""A whole X-CLIP, by its Hugging Face name or in a folder, and its text encoder."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor

from hit_mmaction.errors import InputError
from hit_mmaction.files import fingerprint
from hit_mmaction.models.backbones.xclip import fill_part
from hit_mmaction.models.backbones.xclip_layers import XCLIPSizes
from hit_mmaction.runtime.cache import CacheEntry, pack_arrays, unpack_arrays
from hit_mmaction.runtime.checkpoint_file import HUB_FILE, State, hub_file, read_checkpoint

DEFAULT_XCLIP = "microsoft/xclip-base-patch32"
_CONFIG, _TOKENIZER = "config.json", "tokenizer.json"


class XCLIPSource:
    """Reads three files, none of which is code.

    Args:
        name: A Hugging Face name, or a folder with that repository's files.

    Attributes:
        vision_options: For ``XCLIPEmbedder``.
        identity: Plain values that differ whenever the files do.
    """

    def __init__(self, name: str | Path = DEFAULT_XCLIP) -> None:
        self.name = str(name)
        self._files = {file: self._find(file) for file in (_CONFIG, _TOKENIZER, HUB_FILE)}
        self.identity = [fingerprint(path) for path in self._files.values()]
        try:
            stored = json.loads(self._files[_CONFIG].read_bytes())
            if stored["model_type"] != "xclip":
                raise ValueError(f"it is a {stored['model_type']} model")
            self._text_options = dict(stored["text_config"])
            sizes = msgspec.convert(stored["vision_config"], XCLIPSizes)
            self._tokenizer = Tokenizer.from_file(str(self._files[_TOKENIZER]))
        except Exception as error:  # The tokenizer raises nothing narrower.
            raise InputError(
                f"{name} cannot be read as X-CLIP ({error}). Give a copy of {DEFAULT_XCLIP}."
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self.vision_options = msgspec.structs.asdict(sizes)

    @cached_property
    def weights(self) -> State:
        is_folder = Path(self.name).expanduser().is_dir()
        return read_checkpoint(self._files[HUB_FILE] if is_folder else self.name)

    def embed(self, texts: Sequence[str]) -> Tensor:
        """``[N, E]`` unit vectors. They are cached, so a rerun builds no text encoder."""
        return self._cached(list(texts), lambda: self._encode(texts))

    def embed_kinetics(self, templates: Sequence[str]) -> Tensor:
        """``[400, templates, E]`` likewise, for the actions that X-CLIP was trained on."""

        def encode() -> Tensor:
            from torchvision.models.video import R3D_18_Weights  # It takes seconds.

            names = R3D_18_Weights.KINETICS400_V1.meta["categories"]
            texts = [template.format(name) for name in names for template in templates]
            return self._encode(texts).unflatten(0, (len(names), -1))

        return self._cached({"kinetics": list(templates)}, encode)

    def _cached(self, key: object, encode: Callable[[], Tensor]) -> Tensor:
        entry = CacheEntry("features", "texts", self.identity, key)
        (vectors,) = unpack_arrays(entry.get(lambda: pack_arrays(encode().numpy())))
        return torch.tensor(vectors)

    @torch.no_grad()
    def _encode(self, texts: Sequence[str]) -> Tensor:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        for text, ids in zip(texts, tokens, strict=True):
            if len(ids) > self._encoder.config.max_position_embeddings:
                raise InputError(f'"{text[:60]}..." is too long a phrase. Say it in a few words.')
        pooled = torch.zeros(len(texts), self._encoder.config.hidden_size)
        by_length = sorted(range(len(texts)), key=lambda row: len(tokens[row]))
        for _, alike in groupby(by_length, lambda row: len(tokens[row])):  # These need no padding.
            rows = list(alike)
            pooled[rows] = self._encoder(torch.tensor([tokens[row] for row in rows])).pooler_output
        return F.normalize(pooled @ self.weights["text_projection.weight"].float().T)

    @cached_property
    def _encoder(self) -> Any:
        from transformers import XCLIPTextConfig, XCLIPTextModel

        encoder = XCLIPTextModel(XCLIPTextConfig(**self._text_options))
        fill_part(encoder, self.weights, "text_model.", self.name)
        return encoder.eval()

    def _find(self, file: str) -> Path:
        folder = Path(self.name).expanduser()
        if not folder.is_dir():
            return hub_file(self.name, "Put its files in a folder, for --xclip.", file=file)
        if not (folder / file).is_file():
            raise InputError(f"{folder} has no {file}. Copy it from {DEFAULT_XCLIP}.")
        return folder / file
