"""The spans that get experts: runs of 1, 2, 4, ... consecutive batches, and all batches."""

from ringwise.ensembles.builder import Span
from ringwise.log.log import Log


def spans_of(log: Log) -> list[Span]:
    """Return the whole past, then the newest two complete spans of each length, longest first.

    A span of length n starts at a multiple of n, so it is trained once and then stays as it is.
    Spans that hold the same batches count once, and the newest batch by itself comes last.
    """
    spans, expired = [whole_past(log)], _expired(log)
    for level in reversed(range(len(log.batches).bit_length())):
        spans += _latest_two(log, 1 << level, expired)[::-1]
    distinct: dict[tuple[str, ...], Span] = {}
    for span in spans:
        distinct.setdefault((span.batches[0].name, span.batches[-1].name), span)
    last = (log.held[-1].name,) * 2
    return [distinct[ends] for ends in sorted(distinct, key=lambda ends: ends == last)]


def whole_past(log: Log) -> Span:
    return Span(log, 0, len(log.batches))


def newest(log: Log) -> Span:
    return Span(log, len(log.batches) - 1, len(log.batches))


def _expired(log: Log) -> int:
    """Return the position after the last batch that `max_batches` has dropped."""
    return max((at + 1 for at, info in enumerate(log.batches) if info and not info.held), default=0)


def _latest_two(log: Log, length: int, first: int) -> list[Span]:
    """Return up to two spans, the newer first. Spans of one batch skip empty positions."""
    if length == 1:
        return [Span(log, position, position + 1) for position in log.held_positions[:-3:-1]]
    stop = len(log.batches) // length * length
    spans = [Span(log, end - length, end) for end in (stop, stop - length) if end - length >= first]
    return [span for span in spans if span.batches]
