"""An off-policy evaluation, for the terminal."""

from outreach_abm.report.columns import Column, decimals_for, estimate_cells, table_lines
from outreach_abm.report.text import wrap
from outreach_abm.studies.evaluate.study import Evaluation

_ESTIMATORS = {
    "doubly_robust": "Target, doubly robust",
    "self_normalized": "Target, self-normalized",
    "ips": "Target, IPS",
}
_LEFT_OUT = {"where": "by --where", "trim": "without overlap", "no_reward": "without a reward"}


def evaluation_lines(result: Evaluation) -> list[str]:
    values = [result.logging, *(result.value[name] for name in _ESTIMATORS)]
    decimals = decimals_for(each["mean"] for each in values)
    changes = estimate_cells([result.difference[name] for name in _ESTIMATORS], decimals, sign="+")
    run = [
        f"{key} {value}" for key, value in result.source.items() if key != "file" and value != ""
    ]
    lines = [
        *wrap(f"Log: {', '.join([result.source['file'], *run])}", hang=2),
        *wrap(f"Target: {'; otherwise '.join(result.target)}", hang=2),
        "",
        *table_lines(
            [Column([""], ["Logging policy", *_ESTIMATORS.values()], left=True)],
            [
                Column(["Mean reward (95%)"], estimate_cells(values, decimals)),
                Column(["Difference (95%)"], ["", *changes]),
            ],
        ),
        "",
        *wrap(
            f"{result.decisions:,} decisions on {result.patients:,} patients. Once weighted they "
            f"are worth {result.effective_decisions:,.0f} on {result.effective_patients:,.0f}; "
            f"the largest weight is {result.largest_weight:,.1f}."
        ),
    ]
    if counts := [f"{n:,} {_LEFT_OUT[why]}" for why, n in result.left_out.items() if n]:
        lines += wrap(f"Left out: {', '.join(counts)}.")
    lines += wrap(
        "This is the value of changing one decision. It leaves out what builds up when a policy "
        "is followed, such as fatigue and queues."
    )
    return lines + [line for note in result.notes for line in wrap(f"! {note}", hang=2)]
