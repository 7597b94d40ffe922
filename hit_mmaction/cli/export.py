"""Write a trained model as ONNX graphs, checked against torch, which `hit detect` can run."""

import argparse
from pathlib import Path

from hit_mmaction.cli._model_options import add_import_argument
from hit_mmaction.cli._word_options import add_word_arguments
from hit_mmaction.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint", metavar="CHECKPOINT", nargs="?", help="a model.pth, unless words are given"
    )
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder to write")
    videos: dict = dict(metavar="VIDEO", type=Path, nargs="+", default=[])
    parser.add_argument("--check", **videos, help="compare with torch on these, not on noise")
    parser.add_argument(
        "--int8", **videos, help="also quantise the backbone, calibrated on these: less exact"
    )
    add_import_argument(parser)
    add_word_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if (args.checkpoint is None) == (args.actions is None and args.examples is None):
        raise InputError(
            "Before the folder to write, give a checkpoint, or else --actions or --examples."
        )
    from hit_mmaction.export.writing import export
    from hit_mmaction.inference.loading import load_model
    from hit_mmaction.models.detector import HITDetector
    from hit_mmaction.runtime.checkpoint_file import read_checkpoint
    from hit_mmaction.structures.model_card import ModelCard
    from hit_mmaction.words.making import make_model

    model = None
    if args.checkpoint is None:
        model = make_model(args.actions, args.examples, xclip=args.xclip, device="cpu")
    elif ModelCard.of(read_checkpoint(args.checkpoint), args.checkpoint):
        model = load_model(args.checkpoint, device="cpu", imports=args.imports)
    if not (model and model.card and isinstance(model.network, HITDetector)):
        raise InputError(
            f"{args.checkpoint} is no HITDetector with a model card. "
            "Give a checkpoint from training one of HIT's configs."
        )
    results = export(
        model.network, model.card, args.out, actors=model.actors, check=args.check, int8=args.int8
    )
    source = ", ".join(map(str, args.check or args.int8[:1])) or "noise (see --check)"
    print(f"Largest differences from torch in float32, on {source}:")
    print(f"{'':10}{'RoI features':>14}{'their cosine':>14}{'head alone':>14}{'scores':>14}")
    for name, (features, cosine, head, scores) in results.items():
        print(f"{name:10}{features:14.1e}{cosine:14.6f}{head:14.1e}{scores:14.1e}")
    print(f"Wrote {args.out}. On this CPU, `hit detect --model {args.out}` runs it in {name}.")
    return 0
