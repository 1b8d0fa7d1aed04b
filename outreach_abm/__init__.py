"""Simulate patient outreach by SMS, LLM voice and a limited human team."""

from importlib import import_module
from typing import TYPE_CHECKING

from outreach_abm.core.errors import InputError

if TYPE_CHECKING:
    from outreach_abm.model import OutreachModel
    from outreach_abm.papers.reproduce import reproduce
    from outreach_abm.patients.agent import PatientAgent
    from outreach_abm.policies.custom import Orders, View
    from outreach_abm.report.export import export
    from outreach_abm.reporting import report
    from outreach_abm.scenario.load import load_scenario
    from outreach_abm.studies.calibrate.parameters import calibrate_parameters
    from outreach_abm.studies.calibrate.study import calibrate
    from outreach_abm.studies.economics import economics
    from outreach_abm.studies.evaluate.study import evaluate
    from outreach_abm.studies.excursion import excursion
    from outreach_abm.studies.power.study import power
    from outreach_abm.studies.predict.study import predict
    from outreach_abm.studies.qlearn.study import qlearn
    from outreach_abm.studies.regimes import regimes
    from outreach_abm.studies.rollout import rollout
    from outreach_abm.studies.rota.study import rota
    from outreach_abm.studies.run import run
    from outreach_abm.studies.sensitivity.study import sensitivity
    from outreach_abm.studies.staff.study import staff
    from outreach_abm.studies.starting.check import check
    from outreach_abm.studies.starting.init import init
    from outreach_abm.studies.starting.samples import samples
    from outreach_abm.studies.sweep import sweep
    from outreach_abm.studies.trace import trace

    __version__: str

__all__ = [
    "InputError",
    "Orders",
    "OutreachModel",
    "PatientAgent",
    "View",
    "__version__",
    "calibrate",
    "calibrate_parameters",
    "check",
    "economics",
    "evaluate",
    "excursion",
    "export",
    "init",
    "load_scenario",
    "power",
    "predict",
    "qlearn",
    "regimes",
    "report",
    "reproduce",
    "rollout",
    "rota",
    "run",
    "samples",
    "sensitivity",
    "staff",
    "sweep",
    "trace",
]

# Each name loads on first use, so that the command line starts without NumPy.
_HOMES = {
    "Orders": "policies.custom",
    "View": "policies.custom",
    "OutreachModel": "model",
    "PatientAgent": "patients.agent",
    "calibrate": "studies.calibrate.study",
    "calibrate_parameters": "studies.calibrate.parameters",
    "check": "studies.starting.check",
    "economics": "studies.economics",
    "evaluate": "studies.evaluate.study",
    "excursion": "studies.excursion",
    "export": "report.export",
    "rollout": "studies.rollout",
    "init": "studies.starting.init",
    "load_scenario": "scenario.load",
    "report": "reporting",
    "reproduce": "papers.reproduce",
    "power": "studies.power.study",
    "predict": "studies.predict.study",
    "qlearn": "studies.qlearn.study",
    "regimes": "studies.regimes",
    "rota": "studies.rota.study",
    "run": "studies.run",
    "samples": "studies.starting.samples",
    "sensitivity": "studies.sensitivity.study",
    "staff": "studies.staff.study",
    "sweep": "studies.sweep",
    "trace": "studies.trace",
}

if not TYPE_CHECKING:  # A type checker would take any misspelled name as valid.
    # `report` is also a folder. Python binds its name only as it first loads, so free the name now.
    import_module(f"{__name__}.report")
    del globals()["report"]

    def __getattr__(name):
        if name == "__version__":
            return import_module("importlib.metadata").version("outreach-abm")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
