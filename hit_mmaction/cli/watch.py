"""Watch cameras for days, and tell of each event as it starts and ends."""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from hit_mmaction.cli._inferencer_options import add_inferencer_arguments, inferencer_options
from hit_mmaction.errors import InputError
from hit_mmaction.watch.options import BLUR_CHOICES, RECORD_CHOICES, WatchOptions

if TYPE_CHECKING:
    from hit_mmaction.watch.cameras import Camera

_OUT = Path("watch")
# Each of these is a name or a path.
_MAY_BE_PATHS = ("model", "actions", "xclip", "detector", "config", "imports")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a URL, a camera's number, a video, or a YAML file of cameras and options",
    )
    add("--out", type=Path, metavar="DIR", help=f"gets events and clips (default: {_OUT})")
    add("--webhook", metavar="URL", help="post each record here too")
    add(
        "--record",
        choices=RECORD_CHOICES,
        help="a short clip around each event (the default), all video besides, or none",
    )
    add(
        "--blur",
        nargs="?",
        const=BLUR_CHOICES[0],
        type=_blur,
        metavar="|".join(BLUR_CHOICES),
        help="hide people in all video that is stored (by itself: bodies)",
    )
    add(
        "--disk-limit",
        metavar="SIZE",
        help=f"past this, the oldest clips are deleted (default: {WatchOptions.disk_limit})",
    )
    add_inferencer_arguments(parser)


def _blur(text: str) -> str:
    """Unlike ``choices``, this does not print a URL that follows ``--blur``."""
    if text not in BLUR_CHOICES:
        raise argparse.ArgumentTypeError("give bodies or faces, or put it after the sources")
    return text


def run(args: argparse.Namespace) -> int:
    cameras, options = _plan(args)
    model_options = inferencer_options(args)
    records = sys.stdout.buffer
    # Libraries must not print between the records.
    with redirect_stdout(sys.stderr), _logging_to_stderr():
        from hit_mmaction.apis.inferencer import HITInferencer
        from hit_mmaction.inference.detection import DamagedVideo
        from hit_mmaction.outputs.signals import finishing_first

        inferencer = HITInferencer(**model_options)
        warnings.simplefilter("ignore", DamagedVideo)  # A record tells of it.
        with inferencer.watch(cameras, **vars(options)) as watcher, finishing_first(watcher.stop):
            for record in watcher:
                records.write(record.json())
                records.flush()
            for name, status in watcher.status.items():
                print(f"hit: {name}: {status.results:,} of {status.frames:,} frames got results.")
    return int(any(status.problem for status in watcher.status.values()))


def _plan(args: argparse.Namespace) -> tuple[list["Camera"], WatchOptions]:
    """The model's options in a YAML file fill in those of ``args`` that are not given."""
    from hit_mmaction.video.sources import is_camera, is_url
    from hit_mmaction.watch.camera_file import plan_watch

    names = [field.name for field in fields(WatchOptions) if getattr(args, field.name) is not None]
    cameras, options, files = plan_watch(args.sources, **{n: getattr(args, n) for n in names})
    for path, keys in files.items():
        _FileOptions(path).fill_in(args, keys)
    sources = [camera.source for camera in cameras]
    if not any(is_url(each) or is_camera(each) or os.path.exists(str(each)) for each in sources):
        raise InputError(f"{sources[0]} does not exist. Give a URL, a camera's number or a video.")
    return cameras, replace(options, out=options.out or _OUT)


class _FileOptions(argparse.ArgumentParser):
    """Reads a YAML file's keys as the options of the same names."""

    def __init__(self, path: Path) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self._path = path
        add_inferencer_arguments(self)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{self._path}: {message.removeprefix('argument --')}.")

    def fill_in(self, args: argparse.Namespace, options: dict[str, Any]) -> None:
        words = [word for key, value in options.items() for word in self._words(str(key), value)]
        for name, value in vars(self.parse_args(words)).items():
            if getattr(args, name) == self.get_default(name):
                setattr(args, name, value)

    def _words(self, key: str, value: object) -> Iterator[str]:
        from hit_mmaction.datasets.formats.yaml_file import NO, YES
        from hit_mmaction.video.sources import source_name
        from hit_mmaction.watch.camera_file import with_variables

        option = "--" + key.replace("_", "-")
        if (action := self._option_string_actions.get(option)) is None:
            self.error(f"{source_name(key)!r} is no option. `hit watch --help` lists them")
        if isinstance(value, dict) and action.dest == "min_score":
            value = [f"{name}={score}" for name, score in value.items()]
        if isinstance(value, dict) and action.dest == "actions":
            phrases = (
                "|".join(map(str, each)) if isinstance(each, list) else each
                for each in value.values()
            )
            value = [f"{name}: {each or name}" for name, each in zip(value, phrases, strict=True)]
        for item in value if isinstance(value, list) else filter(None, [value]):
            if not isinstance(item, str):
                self.error(f"{key} takes what `{option}` takes. Put its value in quotes")
            text = with_variables(item, f"{self._path}, {key}")
            if action.nargs == 0 and text.lower() in (*YES, *NO):
                yield from [option] * (text.lower() in YES)
                continue
            beside = self._path.parent / os.path.expanduser(text)
            is_path = action.dest in _MAY_BE_PATHS and os.path.exists(beside)
            is_path &= action.dest != "actions" or os.path.isfile(beside)
            yield f"{option}={beside if is_path or action.type is Path else text}"


@contextmanager
def _logging_to_stderr() -> Iterator[None]:
    from hit_mmaction.watch.notices import LOG

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("hit: %(message)s"))
    LOG.addHandler(handler)
    LOG.propagate = False
    try:
        yield
    finally:
        LOG.removeHandler(handler)
        LOG.propagate = True
