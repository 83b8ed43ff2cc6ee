"""The part of a job's output that goes into a reply."""

import codecs
import re
from dataclasses import dataclass

from deskhand.base.text import json_size, truncate
from deskhand.processes.output import Output

# Colours, cursor moves and window titles.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-9A-B]|[=>])")
MARKER_BYTES = 200


@dataclass(frozen=True)
class Excerpt:
    text: str
    next_offset: int
    truncated: bool = False


def cleaned(text: str, *, terminal: bool) -> str:
    return re.sub(r"\r+\n", "\n", _ESCAPES.sub("", text)) if terminal else text


def share(stdout: int, stderr: int, max_bytes: int) -> tuple[int, int]:
    """Room for each stream: what one does not need goes to the other. Text grows when it is escaped, sixfold at
    worst.
    """
    for_stderr = min(stderr * 6 + 2, max(max_bytes // 3, max_bytes - stdout * 6 - 2))
    return max_bytes - for_stderr, for_stderr


def onward(output: Output, offset: int, max_bytes: int, *, final: bool) -> Excerpt:
    """From an offset on, ending on a whole character."""
    start, data = output.read(offset, max_bytes)
    skipped = f"[{start - offset:,} bytes are not kept]\n" if start > offset else ""
    while True:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        at_gap = bool(output.gap) and start + len(data) == output.gap.start
        text = decoder.decode(data, at_gap or (final and start + len(data) == output.total))
        if (needed := json_size(text) + len(skipped)) <= max_bytes or not data:
            end = start + len(data)
            return Excerpt(skipped + text, end - len(decoder.getstate()[0]), end < output.total)
        data = data[: min(len(data) - 1, len(data) * max_bytes // needed)]


def ending(output: Output, max_bytes: int, lines: int | None = None) -> Excerpt:
    total = output.total
    start, data = output.read(max(total - max_bytes, 0), max_bytes)
    whole = data.decode(errors="replace")
    wanted = whole
    if lines:
        parts = whole.removesuffix("\n").rsplit("\n", lines)
        wanted = whole[len(parts[0]) + 1 :] if len(parts) > lines else whole
    text = truncate(wanted, max_bytes, end=True)
    cut = text != wanted or (wanted == whole and start > 0)
    if cut and "\n" in text[:-1]:
        text = text.partition("\n")[2]
    return Excerpt(text, start + len(data), cut)


def start_and_end(output: Output, max_bytes: int, stream: str, *, final: bool) -> Excerpt:
    if not (whole := onward(output, 0, max_bytes, final=final)).truncated:
        return whole
    head = onward(output, 0, max_bytes // 3, final=False)
    offset = head.next_offset
    if "\n" in head.text:
        offset = output.read(0, offset)[1].rindex(b"\n") + 1
    tail = ending(output, max_bytes - max_bytes // 3 - MARKER_BYTES)
    left_out = max(tail.next_offset - offset - len(tail.text.encode()), 0)
    marker = f"[{left_out:,} bytes left out: get_job_output with stream={stream}, since_offset={offset}]\n"
    opening = head.text[: head.text.rfind("\n") + 1] or head.text + "\n"
    return Excerpt(opening + marker + tail.text, tail.next_offset, truncated=True)
