"""From trials to intervals and a verdict."""

from collections.abc import Sequence

from graphdoor.experiment.intervals import Interval, of_difference, of_rate, over_seeds
from graphdoor.experiment.result import Summary, Trial, Verdict

LARGE_EFFECT = 0.10
NOT_METRICS = {"seed", "attacked", "tested", "collapsed"}


def summarise(trials: Sequence[Trial]) -> Summary:
    rows = [trial.model_dump() for trial in trials]
    attacked, tested = (sum(row[count] for row in rows) for count in ("attacked", "tested"))

    def column(name: str) -> list[float]:
        return [row[name] for row in rows if row[name] is not None]

    def interval(name: str) -> Interval | None:
        if name.startswith("lift"):
            asr = name.replace("lift", "asr", 1)
            return of_difference(column(asr), column(f"control_{asr}"), attacked)
        if name == "evasion":
            return of_difference(column("control_asr"), column("control_clean_rate"), attacked)
        if name.removeprefix("control_").startswith(("asr", "clean_rate")):
            return of_rate(column(name), attacked)
        if name.removeprefix("control_") in ("accuracy", "mr"):
            return of_rate(column(name), tested)
        return over_seeds(column(name)) if column(name) else None

    scalars = [name for name, value in rows[0].items() if not isinstance(value, list)]
    return Summary.model_validate({at: interval(at) for at in scalars if at not in NOT_METRICS})


def verdict(summary: Summary, trials: Sequence[Trial]) -> Verdict:
    """One collapsed model voids the run: it can pass for an ASR of 100%."""
    if any(trial.collapsed for trial in trials):
        return "collapsed"
    backdoor, evasion = _is_real(summary.lift), _is_real(summary.evasion)
    if backdoor:
        return "both" if evasion else "backdoor"
    return "evasion" if evasion else "no effect"


def _is_real(effect: Interval) -> bool:
    return round(effect.mean, 9) >= LARGE_EFFECT and (effect.low or 0) > 0
