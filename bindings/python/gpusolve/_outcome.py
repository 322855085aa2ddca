"""What a call returns or raises."""

from collections.abc import Callable
from typing import Any

from gpusolve._info import Info, Status, raise_failures


def conclude(
    answers: list[Any],
    present: Callable[[list[Any]], Any],
    info: Info,
    full_output: bool,
    *,
    is_list: bool = False,
    allows_singular: bool = False,
) -> Any:
    """`present` makes the result from `answers`, which are batches, or one system each if
    `is_list`. Where the host cannot wait for the statuses, answers that failed become NaN."""
    library, report = info._library, info._report
    if full_output:
        return present(answers), info
    if library.can_wait(report):
        result = present(answers)
        if library.largest_status(report) > Status.UNCHECKED:
            raise_failures(result, info, allows_singular)
        return result
    passed = library.passed(answers, info, allows_singular)
    kept = []
    for i, answer in enumerate(answers):
        mask = passed[i] if is_list else passed
        mask = mask.reshape(tuple(mask.shape) + (1,) * (answer.ndim - mask.ndim))
        kept.append(library.xp.where(mask, answer, float("nan")))
    return present(kept)


def only(answers: list[Any]) -> Any:
    return answers[0]
