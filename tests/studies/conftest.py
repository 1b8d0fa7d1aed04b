import pytest

from outreach_abm.store.writer import StudyWriter

ROSTERED = """
days: 12
replications: 4
population:
  file: roster.csv
  id: mrn
  size: 30
  where: mrn != 'MRN-0003'
  traits: {age: years_since(born), language: language, keen: {uniform: {low: 0, high: 1}}}
patients:
  response: {rate_per_day: 0.1 * keen}
channels:
  sms: {kind: message}
actions:
  text: {channel: sms, respond: 0.2 if age > 50 else 0.1}
policies:
  nothing: {kind: none}
  texts: {kind: random, actions: [text, none]}
report: {by: [language]}
"""


@pytest.fixture
def rostered(tmp_path):
    """A scenario file that samples a roster, which holds more than the scenario names."""
    rows = [
        f"MRN-{n:04},Surname{n},{1940 + n}-03-17,{'es' if n % 3 else 'en'}\n" for n in range(40)
    ]
    (tmp_path / "roster.csv").write_text("mrn,name,born,language\n" + "".join(rows))
    (tmp_path / "rostered.yaml").write_text(ROSTERED)
    return tmp_path / "rostered.yaml"


@pytest.fixture
def interrupt(monkeypatch):
    """`interrupt(n, call)` presses Ctrl-C once `call()` has finished n runs."""
    add = StudyWriter.add

    def after(runs, call):
        added = []

        def add_until(writer, run):
            add(writer, run)
            added.append(run)
            if len(added) == runs:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(StudyWriter, "add", add_until)
            call()

    return after
