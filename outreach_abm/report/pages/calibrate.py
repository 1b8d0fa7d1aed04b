"""The page of a fit of parameters."""

from outreach_abm.report.calibration import fit_lines
from outreach_abm.report.charts import Axis, add_rule, scaled
from outreach_abm.report.page import Block, Chart, Code, Finding, Section, Table, Tile, blocks_of
from outreach_abm.report.pages.assumptions import assumptions_section
from outreach_abm.report.pages.targets import estimate_in
from outreach_abm.report.pages.words import flag_sentences, label, listed, noun, warnings_of
from outreach_abm.report.row_charts import dot_chart
from outreach_abm.store.stored_study import StoredStudy
from outreach_abm.studies.calibrate.parameters import ParameterFit


def calibrate_page(study: StoredStudy) -> tuple[Finding, list[Section]]:
    fit = ParameterFit(**study.summary)
    values, checks = (each for each in blocks_of(fit_lines(fit)) if isinstance(each, Table))
    missed = [noun(metric) for metric, each in fit.confirmed.items() if not each["agrees"]]
    loose = [name for name, each in fit.fitted.items() if not each["determined"]]
    title = "With the fitted values, the scenario matches what was observed."
    if missed:
        title = f"Even with the fitted values, the scenario does not match {listed(missed)}."
    elif loose:
        title = f"The scenario matches what was observed, but that does not settle {listed(loose)}."
    finding = Finding(
        title,
        [
            f"The values were fitted under {fit.policy} in {fit.runs:,} runs, and then checked on "
            f"{fit.replications:,} replications that the search had not seen."
        ],
        warnings_of([*fit.warnings, *flag_sentences({fit.policy: fit.flags})]),
        [Tile(name, value, f"95%: {interval}") for name, value, interval in values.rows[:6]],
    )
    blocks: list[Block] = [checks]
    if known := {label(m): each for m, each in fit.confirmed.items() if each["observed"] > 0}:
        shares = [scaled(estimate_in(each), 100 / each["observed"]) for each in known.values()]
        chart = dot_chart(Axis("Simulated", "% of observed"), list(known), {"": shares})
        add_rule(chart, "x", 100)
        blocks.append(Chart("The simulated mean, with its 95% interval", chart))
    options = " ".join(f"--set {key}={value:.15g}" for key, value in fit.settings.items())
    # Only the check, at the fitted values, runs the first replication.
    [(variant,)] = study.query(
        "SELECT variant FROM runs WHERE study = ? AND replication = 0", study.number
    )
    return finding, [
        Section("Fitted values", [values, "To use them, add this to a command:", Code(options)]),
        Section("Simulated against observed", blocks),
        assumptions_section(study, [variant]),
    ]
