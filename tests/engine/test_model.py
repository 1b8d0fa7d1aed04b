"""The model as a Mesa user meets it, and the promises about luck and memory."""

import gc
import os
import subprocess
import sys
import tracemalloc

import mesa
import pytest
from pytest import approx
from support import DAY, load, run_logged, simulate, write_scenario

from outreach_abm.core.clock import Phase
from outreach_abm.model import OutreachModel, PatientAgent

PROGRAM = """
days: 10
population: {size: 200, traits: {language: {choice: {en: 3, es: 1}}}}
patients:
  hidden: {strain: {drift: {memory: 5 days}}}
  barriers: {level: 0.6, profiles: [{share: 1, has: [habit]}, {share: 1, has: [cost]}]}
  fatigue: {half_life: 3 days, opt_out: 0.1 * fatigue}
  lapse: {rate_per_day: 0.05 * exp(strain), lasts: {exponential: {mean: 3 days}}}
channels:
  sms: {kind: message, delivered: 0.8}
  human:
    kind: call
    staff: 2
    answer: 0.5
    talk_time: {exponential: {mean: 5 min}}
    no_answer_time: 1 min
actions:
  text: {channel: sms, eases: {barrier: habit, by: 0.5}, tires: 0.1}
  call: {channel: human, restores: 0.5}
  inert: {channel: human}
outcomes: {doses: adherence(10), relapses: lapses}
report: {by: [language]}
"""
MIXED = {"kind": "random", "actions": ["text", "call", "none"]}
NOTHING = {"kind": "none"}
ONLY_MIXED = {"policies": {"mixed": MIXED}}


@pytest.mark.parametrize(
    "policies",
    [{"first": NOTHING, "mixed": MIXED}, {"mixed": MIXED, "twin": MIXED, "last": NOTHING}],
)
def test_other_policies_change_nothing(policies):
    among_others = simulate(PROGRAM, {"policies": policies}, policy="mixed")
    assert among_others.metrics == simulate(PROGRAM, ONLY_MIXED).metrics


def test_policy_that_contacts_nobody_equals_none():
    policies = {"policies": {"idle": {"kind": "random", "actions": ["none"]}, "usual": NOTHING}}
    idle, usual = (simulate(PROGRAM, policies, policy=name) for name in ("idle", "usual"))
    assert idle.metrics == usual.metrics


def test_contacting_one_patient_leaves_the_luck_of_the_others():
    extra = {"scheduled": [{"action": name, "who": "patient == 0"} for name in ("text", "call")]}
    plain, more = simulate(PROGRAM, ONLY_MIXED), simulate(PROGRAM, ONLY_MIXED, extra)
    for outcome in ("doses", "relapses"):
        assert plain.patients[outcome][1:].tolist() == more.patients[outcome][1:].tolist()


def test_nth_attempt_has_the_same_luck_whenever_it_is_made():
    def calls(at, action):
        once = {"kind": "random", "actions": [action], "at": at, "once": True}
        rows = simulate(PROGRAM, {"policies": {"only": once}}).contacts.sort_values("patient")
        return rows.outcome.tolist(), (rows.end_min - rows.start_min).round(6).tolist()

    assert calls("01:00", "call") == calls("18:30", "inert")


def test_seed_and_replication_each_change_the_luck():
    runs = [
        simulate(PROGRAM, ONLY_MIXED, {"seed": seed}, replication=replication)
        for seed, replication in [(1, 0), (1, 1), (2, 0), (2, 1)]
    ]
    assert len({run.metrics["human.wait_mean_min"] for run in runs}) == 4


def test_keeping_the_log_changes_no_metric():
    scenario = load(PROGRAM, ONLY_MIXED)
    assert OutreachModel(scenario).run().metrics == run_logged(scenario).metrics


def test_hash_seed_changes_nothing(tmp_path):
    script = (
        "import sys\n"
        "from outreach_abm.model import OutreachModel\n"
        "from outreach_abm.scenario.load import load_scenario\n"
        "print(OutreachModel(load_scenario(sys.argv[1])).run().metrics)"
    )
    command = [sys.executable, "-c", script, str(write_scenario(tmp_path, PROGRAM, ONLY_MIXED))]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
        for seed in "12"
    )
    assert "adherence" in first
    assert first == second


def test_memory_does_not_grow_over_200_runs():
    scenario = load(PROGRAM, ONLY_MIXED, "{days: 1, population: {size: 30}}")

    def held_after(runs):
        for replication in range(runs):
            model = OutreachModel(scenario, replication=replication)
            assert len(model.patients) == 30
            model.run()
        del model
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = held_after(20), held_after(200)
    finally:
        tracemalloc.stop()
    # Keeping the agents alone would take 200 x 30 x 400 bytes.
    assert after - before < 200_000


def test_data_collector_sees_each_day():
    tiring = """
        patients: {fatigue: {half_life: 1 day, opt_out: 0}}
        channels: {sms: {delivered: 1}}
        actions: {text: {tires: 0.8}}
        scheduled: [{action: text, at: 0 min}]
        policies: {only: {kind: none}}
    """
    model = OutreachModel(load(PROGRAM, tiring))
    collector = mesa.DataCollector(
        model_reporters={"fatigue": lambda model: model.patients.agg("fatigue", max)},
        agenttype_reporters={PatientAgent: {"language": "language"}},
    )
    for _ in range(3):
        model.step()
        collector.collect(model)
    assert collector.get_model_vars_dataframe().fatigue.tolist() == approx([0.4, 0.2, 0.1])
    languages = collector.get_agenttype_vars_dataframe(PatientAgent).language
    assert (len(languages), set(languages)) == (3 * 200, {"en", "es"})
    assert isinstance(model.patients, mesa.agent.AgentSet)


def test_stepping_by_hand_gives_the_same_result():
    scenario = load(PROGRAM, ONLY_MIXED)
    model = OutreachModel(scenario)
    for _ in range(4):
        model.step()
    assert model.run().metrics == OutreachModel(scenario).run().metrics


def test_patient_class_steps_and_hears_contacts_without_changing_results():
    steps, heard = [], []

    class Diarist(PatientAgent):
        def step(self):
            steps.append(self.unique_id)

        def on_contact(self, contact):
            heard.append((contact.action, contact.channel, round(contact.time_min, 6)))

    run = simulate(PROGRAM, ONLY_MIXED, patient_class=Diarist)
    assert (len(steps), len(set(steps))) == (10 * 200, 200)
    reached = run.contacts.query("outcome == 'reached'")
    logged = zip(reached.action, reached.channel, reached.end_min.round(6), strict=True)
    assert sorted(heard) == sorted(logged)
    assert max(time_min for *_, time_min in heard) > 9 * DAY
    assert run.metrics == simulate(PROGRAM, ONLY_MIXED).metrics


def test_patient_class_changes_the_model_through_its_attributes():
    class Exhausted(PatientAgent):
        def step(self):
            self.fatigue = 1.0

    run = simulate(
        PROGRAM,
        """
        actions: {text: {respond: 1}}
        scheduled: [{action: text, at: 1 day}]
        policies: {only: {kind: none}}
        """,
        patient_class=Exhausted,
    )
    assert run.metrics["sms.reached"] > 100
    assert run.metrics["responded"] == 0


def test_a_patient_who_is_opted_out_partway_through_a_day_leaves_then():
    scenario = load("""
        days: 1
        population: {size: 1}
        channels: {human: {kind: call, staff: 0, talk_time: 5 min}}
        actions: {call: {channel: human}}
        policies: {only: {kind: random, actions: [call], at: "09:00"}}
    """)
    model = OutreachModel(scenario)
    model.run_until_phase(10 * 3_600_000, Phase.ARRIVALS)
    model.patient_agents.all[0].opted_out = True
    assert model.run().metrics["human.wait_mean_min"] == 60
