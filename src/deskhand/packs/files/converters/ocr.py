"""The text in a picture, by RapidOCR, which the `ocr` extra brings with its models."""

import functools
from typing import Any

LONGEST_SIDE = 2000


@functools.cache
def _engine() -> Any:
    import onnxruntime
    from rapidocr import RapidOCR

    onnxruntime.disable_telemetry_events()
    return RapidOCR(params={"Global.log_level": "critical"})


def _boxes(image: Any) -> list[tuple[float, float, float, float, str]]:
    """The top, bottom, left and right of each stretch of text, with that text."""
    found = _engine()(image)
    boxes = zip(found.boxes, found.txts, strict=True) if getattr(found, "txts", None) else ()
    return [(min(box[:, 1]), max(box[:, 1]), min(box[:, 0]), max(box[:, 0]), text) for box, text in boxes]


def _turn(image: Any, boxes: list[tuple[float, float, float, float, str]]) -> int:
    """By how many degrees a page that was fed in sideways or upside down must be turned."""
    import numpy

    longest = sorted(boxes, key=lambda box: -len(box[4]))[:9]
    is_sideways = sum(bottom - top > right - left for top, bottom, left, right, _ in longest) * 2 > len(longest)
    lines = [
        image.crop((left, top, right, bottom)).rotate(90 * is_sideways, expand=True)
        for top, bottom, left, right, _ in longest
    ]
    verdicts = _engine().text_cls([numpy.asarray(line) for line in lines]).cls_res if lines else []
    return 90 * is_sideways + 180 * (sum(label == "180" for label, _ in verdicts) * 2 > len(verdicts))


def text_in(image: Any) -> str:
    (image := image.convert("RGB")).thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if turn := _turn(image, boxes := _boxes(image)):
        boxes = _boxes(image.rotate(turn, expand=True))
    rows: list[list[tuple[float, str]]] = []
    reached = -1.0
    for top, bottom, left, _, text in sorted(boxes):
        if (top + bottom) / 2 > reached:
            rows.append([])
            reached = bottom
        rows[-1].append((left, text))
    return "\n".join("  ".join(text for _, text in sorted(row)) for row in rows)
