"""The ways in which the field's evaluators differ."""

from dataclasses import dataclass

from hit_mmaction.errors import InputError


@dataclass(frozen=True, kw_only=True)
class TubeRules:
    """How tubes are compared.

    Attributes:
        extra_pixel: Added to every width and height.
        extra_frame: Added to last minus first frame, to give a span's length.
        nms_iou: A tube that overlaps a better one of its action by more than this is dropped.
    """

    extra_pixel: int = 0
    extra_frame: int = 0
    nms_iou: float | None = None


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How detections are scored.

    Attributes:
        extra_pixel: Added to every width and height, for frame mAP.
        takes_free_truth: A detection takes the best truth that is still free. Otherwise it takes
            the best truth, and is false if that is taken.
        trapezoids: AP is the area of trapezoids from (0, 1), not that under VOC's envelope.
        tests_action_frames: Its papers run their detectors only on frames with a labelled action.
            Its evaluator still counts any other row that it is given, as false.
        rows_per_frame: Only so many of a frame's best rows count.
        drops_empty_boxes: Boxes with no area are passed over, not false.
        ignored_actions: Names that are not scored.
        tubes: None if the protocol has no video mAP.
    """

    extra_pixel: int = 0
    takes_free_truth: bool = False
    trapezoids: bool = False
    tests_action_frames: bool = False
    rows_per_frame: int | None = None
    drops_empty_boxes: bool = False
    ignored_actions: tuple[str, ...] = ()
    tubes: TubeRules | None = TubeRules()


PROTOCOLS = {
    "act": Protocol(
        extra_pixel=1,
        takes_free_truth=True,
        trapezoids=True,
        tubes=TubeRules(extra_pixel=1, extra_frame=1, nms_iou=0.3),
    ),
    "yowo": Protocol(extra_pixel=1, tests_action_frames=True),
    "multisports": Protocol(
        ignored_actions=(
            "aerobic kick jump",
            "aerobic off axis jump",
            "aerobic butterfly jump",
            "aerobic balance turn",
            "basketball save",
            "basketball jump ball",
        )
    ),
    "ava": Protocol(rows_per_frame=50, drops_empty_boxes=True, tubes=None),
}


def get_protocol(name: str) -> Protocol:
    """The protocol of that name."""
    if name not in PROTOCOLS:
        raise InputError(f"There is no protocol {name!r}. Choose from {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]
