"""The bundled clinic as a Mesa user would write it: a `step()` for each patient, SimPy workers.

It shares no code with the engine, so it checks results as well as speed. It is given every fair
advantage: the scenario is written in as constants, draws come from the standard library's fast
scalar generator, each worker is one process, and there is no event log. Times are in minutes.
"""

import heapq
import math
from collections import Counter, deque
from dataclasses import dataclass

import mesa
import simpy

HOUR = 60
DAY = 24 * HOUR
LEVEL = 0.65
PROFILES = [(), (), ("disease",), ("medicine",), ("disease", "forgetting")]
STRAIN_KEPT = math.exp(-1 / 35)
STRAIN_SHOCK = math.sqrt(1 - STRAIN_KEPT**2)


def faded(value, since, now, half_life_days):
    return value * 0.5 ** ((now - since) / (half_life_days * DAY))


class Patient(mesa.Agent):
    def __init__(self, model):
        super().__init__(model)
        random = model.random
        self.chronic = random.random() < 0.5
        self.frailty = random.gauss(0, 1)
        self.reachable = random.betavariate(2, 3)
        self.strain = random.gauss(0, 1)
        self.barriers = random.choice(PROFILES)
        self.reported = random.choice(PROFILES) if random.random() < 0.3 else self.barriers
        self.fatigue = self.tired_at = self.morning_fatigue = 0.0
        self.text_eases = {}  # By barrier, for today only.
        self.call_eases = {}  # By channel: size, when, half-life in days.
        self.lapsed = False  # As the day began.
        self.lapse_ends = 0.0
        self.missed_days = 0
        self.reached_at = {"voice": -math.inf, "human": -math.inf}
        self.open_orders = set()
        self.opted_out = False

    def hear(self, tires):
        """Take in a contact; return how much of its effect gets through."""
        now = self.model.env.now
        fatigue = faded(self.fatigue, self.tired_at, now, 7)
        self.fatigue, self.tired_at = fatigue + tires * (1 - fatigue), now
        if self.model.random.random() < 0.002 * self.morning_fatigue:
            self.opted_out = True
        return 1 - fatigue

    def talk(self, channel, by, half_life_days, restores, tires):
        now = self.model.env.now
        strength = self.hear(tires)
        self.reached_at[channel] = now
        self.call_eases[channel] = (by * strength, now, half_life_days)
        if self.lapsed and self.model.random.random() < restores * strength:
            self.lapse_ends = now

    def step(self):
        """The day ends."""
        model = self.model
        random, now = model.random, model.env.now
        self.strain = STRAIN_KEPT * self.strain + random.gauss(0, STRAIN_SHOCK)
        if random.random() < 0.003:
            self.barriers = random.choice(PROFILES)
        if self.lapsed and self.lapse_ends <= now:
            self.lapsed = False
        if not self.lapsed:
            rate_per_day = math.exp(-6 + 0.8 * self.frailty + 0.6 * self.strain)
            if random.random() < 1 - math.exp(-rate_per_day):
                self.lapsed = True
                self.lapse_ends = now + random.expovariate(1 / (45 * DAY))

        if self.lapsed:
            model.lapsed_days += 1
            self.missed_days += 1
        elif random.random() < self.dose_chance(now):
            model.doses += 1
            self.missed_days = 0
        else:
            self.missed_days += 1
        self.text_eases.clear()
        self.morning_fatigue = faded(self.fatigue, self.tired_at, now, 7)

    def dose_chance(self, now):
        chance = 1.0
        for barrier in self.barriers:
            ease = self.text_eases.get(barrier, 0.0)
            for by, since, half_life_days in self.call_eases.values():
                ease = max(ease, faded(by, since, now, half_life_days))
            chance *= LEVEL + ease * (1 - LEVEL)
        return chance


@dataclass
class Order:
    patient: Patient
    place: tuple[float, float]  # When it was placed, then a draw to break ties.
    attempts: int = 0


@dataclass
class Team:
    """Workers on one shift, who call patients from one queue."""

    model: Clinic
    name: str
    staff: int
    days_a_week: int
    hours: tuple[int, int]
    talk_mean: float
    talk_sd: float
    wrap: float
    no_answer: float
    attempts: int
    expires: float

    def __post_init__(self):
        self.env = self.model.env
        self.queue = []
        self.order_came = self.env.event()
        self.counts = Counter()
        self.waits = []
        self.untried = {}
        self.sigma = math.sqrt(math.log1p((self.talk_sd / self.talk_mean) ** 2))
        self.mu = math.log(self.talk_mean) - self.sigma**2 / 2
        for _ in range(self.staff):
            self.env.process(self.work())

    def order(self, patient):
        if patient.opted_out or self.name in patient.open_orders:
            return
        patient.open_orders.add(self.name)
        self.counts["orders"] += 1
        self.untried[patient] = self.env.now
        self.enqueue(Order(patient, (self.env.now, self.model.random.random())))

    def enqueue(self, order):
        heapq.heappush(self.queue, (order.place, order))
        if self.order_came.callbacks:
            self.order_came.succeed()
            self.order_came = self.env.event()

    def retry(self, order):
        left = order.place[0] + self.expires - self.env.now
        yield self.env.timeout(max(0, min(DAY, left)))
        if left <= DAY:
            self.close(order, "expired")
        else:
            self.enqueue(order)

    def close(self, order, outcome):
        self.counts[outcome] += 1
        order.patient.open_orders.remove(self.name)
        self.end_wait(order)

    def end_wait(self, order):
        if order.patient in self.untried:
            self.waits.append(min(self.env.now - self.untried.pop(order.patient), self.expires))

    def drop_expired(self):
        while self.queue and self.queue[0][0][0] + self.expires <= self.env.now:
            self.close(heapq.heappop(self.queue)[1], "expired")

    def work(self):
        env = self.env
        for day in range(self.model.days):
            if day % 7 >= self.days_a_week:
                continue
            opens, closes = (day * DAY + hour * HOUR for hour in self.hours)
            yield env.timeout(opens - env.now)
            self.counts["staff_min"] += closes - opens
            shift_ends = env.timeout(closes - opens)
            while env.now < closes:
                self.drop_expired()
                if not self.queue:
                    yield self.order_came | shift_ends
                    continue
                _, order = heapq.heappop(self.queue)
                if order.patient.opted_out:
                    self.close(order, "canceled")
                else:
                    yield from self.call(order)
            self.counts["overtime_min"] += env.now - closes

    def call(self, order):
        env, random = self.env, self.model.random
        started = env.now
        self.end_wait(order)
        order.attempts += 1
        self.counts["attempts"] += 1
        if random.random() < order.patient.reachable:
            yield env.timeout(random.lognormvariate(self.mu, self.sigma))
            self.close(order, "reached")
            self.model.after_talk(self.name, order.patient)
            if self.wrap:
                yield env.timeout(self.wrap)
        else:
            yield env.timeout(self.no_answer)
            if order.attempts < self.attempts:
                env.process(self.retry(order))
            else:
                self.close(order, "unreached")
        self.counts["busy_min"] += env.now - started

    def metrics(self):
        self.drop_expired()
        counts = self.counts
        values = {name: counts[name] for name in ("orders", "attempts", "reached", "expired")}
        values["overtime_min"] = counts["overtime_min"]
        values["utilization"] = (counts["busy_min"] - counts["overtime_min"]) / counts["staff_min"]
        waits = self.waits + [self.env.now - placed for placed in self.untried.values()]
        values["wait_mean_min"] = sum(waits) / len(waits)
        return {f"{self.name}.{name}": value for name, value in values.items()}


class Clinic(mesa.Model):
    """The clinic under `no_outreach`, `texts` or `stepped`."""

    def __init__(self, policy, seed, size=5000, days=180, human_staff=4):
        super().__init__(rng=seed)
        self.env = simpy.Environment()
        self.policy, self.days = policy, days
        self.doses = self.lapsed_days = self.texts_sent = 0
        self.patients = [Patient(self) for _ in range(size)]
        self.outbox = deque()
        if policy == "no_outreach":
            return
        self.env.process(self.decide())
        self.env.process(self.send_texts())
        if policy == "stepped":
            self.voice = Team(
                self, "voice", staff=5, days_a_week=6, hours=(9, 20), talk_mean=4, talk_sd=2,
                wrap=0, no_answer=0.5, attempts=1, expires=2 * DAY,
            )  # fmt: skip
            self.human = Team(
                self, "human", staff=human_staff, days_a_week=5, hours=(9, 17), talk_mean=14,
                talk_sd=8, wrap=4, no_answer=2, attempts=3, expires=7 * DAY,
            )  # fmt: skip

    def decide(self):
        for day in range(self.days):
            yield self.env.timeout(day * DAY + 9 * HOUR - self.env.now)
            if day % 7 in (0, 2, 4):
                self.choose_texts()
            if self.policy == "stepped":
                self.choose_calls()

    def choose_texts(self):
        texts = [
            (patient, self.random.choice(patient.reported))
            for patient in self.patients
            if patient.reported and not patient.opted_out
        ]
        self.random.shuffle(texts)
        self.outbox.extend(texts)

    def choose_calls(self):
        now = self.env.now
        self.voice.drop_expired()
        self.human.drop_expired()
        for patient in self.patients:
            if patient.missed_days >= 3 and now - patient.reached_at["human"] >= 15 * DAY:
                self.human.order(patient)
            elif patient.missed_days >= 2 and now - patient.reached_at["voice"] >= 8 * DAY:
                self.voice.order(patient)

    def send_texts(self):
        env = self.env
        for day in range(self.days):
            yield env.timeout(day * DAY + 9 * HOUR - env.now)
            yield env.timeout(0)  # Let the morning's decisions come first.
            while self.outbox and env.now < day * DAY + 21 * HOUR:
                patient, barrier = self.outbox.popleft()
                if patient.opted_out:
                    continue
                self.texts_sent += 1
                if self.random.random() < 0.97:
                    patient.text_eases[barrier] = 0.7 * patient.hear(tires=0.05)
                yield env.timeout(1 / 60)

    def after_talk(self, channel, patient):
        if channel == "human":
            patient.talk(channel, 0.7 if patient.chronic else 0.4, 21, restores=0.6, tires=0.05)
            return
        patient.talk(channel, 0.3, 5, restores=0.1, tires=0.1)
        if self.random.random() < (0.5 if patient.lapsed else 0.03):
            self.human.drop_expired()
            self.human.order(patient)

    def step(self):
        self.env.run(until=self.env.now + DAY)
        self.agents.do("step")

    def run(self):
        """Run to the end; return metrics under the engine's names."""
        for _ in range(self.days):
            self.step()
        size = len(self.patients)
        metrics = {
            "adherence": self.doses / (size * self.days),
            "lapsed": self.lapsed_days / (size * self.days),
            "opted_out": sum(patient.opted_out for patient in self.patients) / size,
            "sms.attempts": self.texts_sent,
            "cost": 0.012 * self.texts_sent,
        }
        if self.policy == "stepped":
            metrics |= self.voice.metrics() | self.human.metrics()
            paid_min = self.human.counts["staff_min"] + self.human.counts["overtime_min"]
            metrics["cost"] += 0.14 * self.voice.counts["busy_min"] + 35 * paid_min / HOUR
        return metrics
