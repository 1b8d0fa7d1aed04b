"""The notebooks run from top to bottom, and results show in them as tables."""

import inspect
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import outreach_abm
from outreach_abm.core.tabular import Tabular

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@each_notebook
def test_a_notebook_is_stored_without_outputs_and_its_links_lead_somewhere(path):
    for cell in nbformat.read(path, 4).cells:
        assert not cell.get("outputs") and not cell.get("execution_count")
        for link in re.findall(r"\]\((\.\./[^)#]+)", cell.source):
            assert (path.parent / link).exists()


@pytest.mark.slow
@each_notebook
def test_a_notebook_runs_and_shows_tables(path, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(path, 4)
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(tmp_path)}})
    client.km = client.create_kernel_manager()
    client.km.kernel_spec.argv[0] = sys.executable  # And not a kernel that the user has installed.
    client.execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    results = [each.data for each in outputs if each.output_type == "execute_result"]
    assert results
    assert all("<td>" in each["text/html"] for each in results)
    assert not any("Simulating" in each.get("text", "") for each in outputs)


def test_every_commands_result_is_tabular():
    functions = filter(inspect.isfunction, (getattr(outreach_abm, n) for n in outreach_abm.__all__))
    results = {inspect.signature(each, eval_str=True).return_annotation for each in functions}
    shown = {each for each in results if hasattr(each, "to_dict")}
    assert len(shown) >= 19
    assert all(issubclass(each, Tabular) for each in shown)


def test_names_stay_text_and_flags_show(tmp_path):
    name = "<script>$1$"
    scenario = {
        "days": 3,
        "replications": 2,
        "population": {"size": 30},
        "channels": {"human": {"kind": "call", "staff": 1, "talk_time": "9 h", "expires": "1 h"}},
        "actions": {"call": {"channel": "human"}},
        "policies": {"usual": {"kind": "none"}, name: {"kind": "random", "actions": ["call"]}},
    }
    study = outreach_abm.run(scenario, out=tmp_path / "a.sqlite", workers=1)
    assert "<p>&lt;script&gt;$1$: over a tenth of orders expire" in study._repr_html_()
    assert re.search(r"<th>human.orders</th>(\s*<td>0</td>){3}\s*<td>90</td>", study._repr_html_())
    for result in (
        study,
        outreach_abm.trace(study.database, patient=0),
        outreach_abm.check(scenario),
    ):
        assert "&lt;script&gt;$1$" in result._repr_html_()
        assert "<script" not in result._repr_html_()


@pytest.mark.slow
def test_every_kind_of_result_shows_its_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    o, few = outreach_abm, {"replications": 3, "workers": 1}
    small = {"set": {"population.size": 80, "days": 7}, **few}
    level = {"channel": "human", "targets": ["human.inbound.service_level >= 80%"]}
    short = {"set": {"days": 1, "warmup": None}, **few}
    talk = {"days": 2, "parameters": {"talk": 3}, "channels.human.talk_time": "talk min"}
    Path("log.csv").write_text("talk\n" + "\n".join(str(60 + 7 * n) for n in range(60)))
    Path("shifts.csv").write_text("weekdays,hours\nMon-Fri,08:00-18:00\n")
    clinic = o.run("clinic", **small)
    trial = o.run("murphy", policies=["smart"], set={"population.size": 300}, **few).database
    prompts = o.run("micro-randomized", **small).database
    results = [
        clinic,
        o.sweep("clinic", ["days=3,4"], **small),
        o.sensitivity("clinic", ranges=["patients.fatigue.half_life=2..14 days"], **small),
        o.staff("queue", **level, **short, max_replications=5),
        o.rota("peak", shifts="shifts.csv", **level, **short, max_replications=5),
        o.calibrate("log.csv", talk="talk", unit="s"),
        o.calibrate_parameters(
            "queue", fit=["talk=1..4"], observed=["human.utilization=0.7"], set=talk, **few
        ),
        o.power("campaign-ab", size=200, trials=3, workers=1),
        o.regimes(trial, outcome="remission"),
        o.qlearn(trial, outcome="depression"),
        o.evaluate(prompts, "none", reward="1"),
        o.excursion(prompts),
        o.rollout("shared-queue", **few),
        o.predict("curtin", model="logistic", set={"population.size": 40, "days": 40}, **few),
        o.reproduce("murphy", **few),
        o.economics(clinic.database, study=clinic.study, outcome="adherence"),
        o.export(clinic.database),
        o.report(clinic.database, study=clinic.study),
    ]
    for result in results:
        assert re.search(r"<td>[^<]*\d", result._repr_html_()), type(result)
