import numpy as np
from numpy.testing import assert_array_equal
from pytest import approx

from outreach_abm.core.draws import Draws
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.patients.population import draw_population
from outreach_abm.scenario.load import load_scenario

ROSTER = "id,age,seen\na,30,2027-02-02 09:00\nb,70,2027-02-01\nc,50,2028-01-01\n"


def draw(days=10, replication=0, **population):
    document = {"days": days, "policies": {"none": {"kind": "none"}}}
    if population:
        document["population"] = population
    return draw_population(load_scenario(document), Draws(1, replication))


def roster(tmp_path):
    (tmp_path / "r.csv").write_text(ROSTER)
    return str(tmp_path / "r.csv")


def test_no_section_is_nobody():
    assert draw().size == 0


def test_traits_follow_their_distributions_independently():
    size = 40_000
    coin = {"bernoulli": 0.3}
    traits = draw(size=size, traits={"a": coin, "b": coin, "c": "bernoulli(0.3)"}).traits
    error = 4 * (0.3 * 0.7 / size) ** 0.5
    assert [column.mean() for column in traits.values()] == approx([0.3] * 3, abs=error)
    assert (traits["a"] * traits["b"]).mean() == approx(0.09, abs=4 * (0.09 * 0.91 / size) ** 0.5)


def test_expressions_see_earlier_traits_and_the_row_number():
    traits = draw(size=3, traits={"a": "patient * 2", "b": "'hi' if a > 1 else 'lo'"}).traits
    assert_array_equal(traits["a"], [0, 2, 4])
    assert list(traits["b"].texts()) == ["lo", "hi", "hi"]


def test_a_patient_does_not_depend_on_other_patients_or_traits():
    x = {"normal": {"mean": 0, "sd": 1}}
    few = draw(size=5, traits={"x": x}).traits["x"]
    assert_array_equal(draw(size=50, traits={"w": x, "x": x}).traits["x"][:5], few)
    assert not np.any(draw(size=5, replication=1, traits={"x": x}).traits["x"] == few)


def test_enrollment_stops_with_the_run():
    population = draw(days=2, size=100, enroll_per_day=2.5, traits={"x": 1})
    assert_array_equal(population.joined_ms, np.array([0, 0, 0, 1, 1]) * DAY_MS)
    assert population.size == len(population.traits["x"]) == 5
    assert draw(days=40, size=34, enroll_per_day=1.1).joined_ms[33] == 30 * DAY_MS


def test_a_trait_shadows_its_column_for_later_traits(tmp_path):
    population = draw(
        file=roster(tmp_path), id="id", joins="seen", traits={"age": "age + 1", "twice": "2 * age"}
    )
    assert_array_equal(population.traits["twice"], [62, 142])
    assert_array_equal(population.joined_ms, [DAY_MS + 9 * HOUR_MS, 0])
    assert list(population.ids.texts()) == ["a", "b"]


def test_resampling_draws_whole_rows_evenly(tmp_path):
    size = 9_000
    population = draw(file=roster(tmp_path), id="id", size=size, traits={"age": "age"})
    ids = population.ids.texts()
    assert set(zip(ids, population.traits["age"], strict=True)) == {("a", 30), ("b", 70), ("c", 50)}
    shares = [np.mean(ids == name) for name in "abc"]
    assert shares == approx([1 / 3] * 3, abs=4 * (2 / 9 / size) ** 0.5)
