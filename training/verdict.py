"""What an evaluation means, in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..models.bundle import Bundle, Kind
from .dataset import Dataset
from .evaluation import EmitterResult, Evaluation

MAX_LISTED = 5
USUAL_RATE = 0.05  # of errors, where nobody has asked for another
SAME_WINDOW = 1e-4  # of its peak: more than another CPU's rounding, and far less than any noise


@dataclass(frozen=True)
class Verdict:
    headline: str
    findings: list[str]  # what was asked for and measured, and what the data cannot show
    advice: list[str]  # which emitters are weak or confused, and what to do about it

    @property
    def sentences(self) -> list[str]:
        return [self.headline, *self.findings, *self.advice]


def training_windows_in(data: Dataset, kind: Kind) -> int:
    """How many of the training windows that a kind keeps for its self-test are in `data`, whatever it is called."""
    windows, found = data.windows.samples, 0
    for kept in kind.self_test["windows"].view(np.complex64) if len(windows) else ():
        peak = np.abs(kept).argmax()
        tolerance = SAME_WINDOW * np.abs(kept[peak])
        likely = windows[np.abs(windows[:, peak] - kept[peak]) <= tolerance]
        found += bool((np.abs(likely - kept).max(axis=1) <= tolerance).any())
    return found


def verdict_on(result: Evaluation, datasets: Sequence[Dataset], bundle: Bundle) -> Verdict:
    asked = bundle.training.get("false_unknown_rate", USUAL_RATE)
    goal = f"Training asked that at most {_percent(asked)} of known emitters' bursts be called unknown."
    if all(decision.decision == "undecided" for decision in result.decisions):
        reasons = _reasons(Counter(decision.reason for decision in result.decisions))
        return Verdict(
            f"Nothing was measured, because every burst was undecided ({reasons}).",
            [goal, "An undecided burst counts as an error, so the figures describe these recordings, not the model."],
            ["Look at a file with `emitterwatch detect --plot`, and check its rate, its format and the gain."],
        )
    troubled = sorted((row for row in result.emitters if _is_troubled(row, asked)), key=lambda row: row.accuracy)
    advice = [_advice(row) for row in troubled[:MAX_LISTED]]
    if others := [row.emitter for row in troubled[MAX_LISTED:]]:
        advice.append(f"Also weak or confused: {_listed(others)}.")
    findings, headline = [goal, *_measured(result, asked)], _headline(result, asked, len(troubled))
    if seen := sum(map(training_windows_in, datasets, bundle.kinds)):
        headline = "These figures flatter the model, because it was trained on some or all of this data."
        kept = sum(len(kind.self_test["windows"]) for kind in bundle.kinds)
        findings.insert(
            0, f"The bundle keeps {kept} examples of its training data, and this data holds {seen} of them."
        )
        advice.insert(0, "Evaluate on recordings from later, another day or another receiver.")
    return Verdict(headline, findings, advice)


def _is_troubled(row: EmitterResult, asked: float) -> bool:
    """A few rejections are asked for, and chance brings more. A wrong name is never asked for."""
    return row.accuracy_high < 1 - (asked if row.known else USUAL_RATE) or row.misnamed > USUAL_RATE * row.bursts


def _headline(result: Evaluation, asked: float, troubled: int) -> str:
    if not any(row.known for row in result.emitters):
        return "Only half was tested: the data holds no known emitters, so it cannot show that they are recognised."
    if troubled:
        outcome = f"The model falls short on {troubled} of the {len(result.emitters)} emitters in this data"
    elif result.balanced_intervals["false_unknown_rate"][0] > asked:
        outcome = "The model calls known emitters unknown more often than was asked for"
    elif (result.balanced["false_unknown_rate"] or 0) > asked:
        outcome = "The model is near what was asked for, and more bursts would tell whether it falls short"
    else:
        outcome = "The model does what was asked for on this data"
    if all(row.known for row in result.emitters):
        return f"{outcome}, but only half was tested: the data holds no strangers."
    return f"{outcome}."


def _measured(result: Evaluation, asked: float) -> Iterator[str]:
    figures, intervals = result.balanced, result.balanced_intervals

    def share(name: str) -> str:
        low, high = map(_percent, intervals[name])
        return f"{_percent(figures[name] or 0)} (95% interval {low} to {high})"

    if "known_accuracy" in intervals:
        yield (
            f"With each emitter weighed equally, {share('false_unknown_rate')} were called unknown,"
            f" and {share('known_accuracy')} got the right name."
        )
        if intervals["false_unknown_rate"][0] > asked:
            yield "That is more than chance explains, so these recordings differ from the training data."
    else:
        yield f"No label in the data is one of the bundle's names ({_listed(result.names) or 'it has none'})."
    if "unknown_accuracy" in intervals:
        yield f"Of strangers' bursts, {share('unknown_accuracy')} were called unknown."
    else:
        yield (
            "With no strangers there is no AUROC, and a model that accepted every burst would look as good."
            " To test that half, add a folder from a transmitter that the bundle lacks, best one of the same model."
        )
    if undecided := Counter(decision.reason for decision in result.decisions if decision.decision == "undecided"):
        yield f"Of {len(result.decisions)} bursts, those undecided count as errors ({_reasons(undecided)})."
    tested = {row.emitter for row in result.emitters if row.known}
    if tested and (absent := [name for name in result.names if name not in tested]):
        yield f"Not tested, as the data has no bursts from them: {_listed(absent)}."


def _advice(row: EmitterResult) -> str:
    """For the commonest of an emitter's errors."""
    rejected = row.unknown if row.known else 0
    if row.undecided > max(rejected, row.misnamed):
        return (
            f"{row.emitter} is weak: {row.undecided} of its {row.bursts} bursts were undecided, mostly as"
            f" '{row.undecided_reason}'. Check its distance and the gain with `emitterwatch detect --plot`."
        )
    if rejected > row.misnamed:
        also = f", and {row.misnamed} taken for another, mostly {row.confused_with}" if row.misnamed else ""
        return (
            f"{row.emitter} is weak: {rejected} of its {row.bursts} bursts were called unknown{also}."
            " Add recordings of it from these conditions to the training data, and train again."
        )
    taken = f"{row.misnamed} of its {row.bursts} bursts were taken for another, mostly {row.confused_with}"
    if row.known:
        return (
            f"{row.emitter} is confused: {taken}."
            " Check that each folder holds one transmitter, and train again with more bursts of both."
        )
    return (
        f"The stranger {row.emitter} gets in: {taken}. If the two are one transmitter, give them one name."
        " If not, enrol it, or train with a higher --false-unknown-rate."
    )


def _percent(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def _reasons(counts: Counter[str | None]) -> str:
    return ", ".join(f"{reason}: {count}" for reason, count in counts.most_common(MAX_LISTED))


def _listed(names: Sequence[str]) -> str:
    more = len(names) - MAX_LISTED
    return ", ".join(names[:MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
