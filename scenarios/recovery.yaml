# Does a better forecast, or more staff, prevent more lapses? Counselors call people in recovery
# whom a forecast marks as at risk. Lapse risk is as in `curtin`, and the forecasts have the auROCs
# that Wyant, Sant'Ana, Fronk and Curtin 2024 published. Those studies tested no outreach, so what
# a call does, like every other value here, is an assumption.
name: recovery
days: 56
step: 1 h
replications: 4

parameters:
  counselors: 2
  protection: 0.6  # The share of the lapse rate that a call cuts, at first.

population:
  size: 600
  traits:
    group: {choice: {majority: 0.7, minority: 0.3}}  # Alike in all but their forecasts.

patients:
  hidden:
    person: {normal: {mean: 0, sd: 1}}
    slow: {drift: {memory: 35 days}}
    fast: {drift: {memory: 1 day}}
    diligence: {beta: {a: 4.9, b: 1.1}}
    b1: &bias {normal: {mean: 0, sd: 2}}  # How each person uses each scale.
    b2: *bias
  fatigue: {half_life: 3 days}
  lapse:
    rate_per_day: >-
      1 / (1 / 0.8 + exp(5.55 - 3.1 * person - 1.8 * slow - 1.1 * fast
      - 0.8 * exp(-days_since_lapse / 7)))
      * (exp(1.6 * cos(0.261799 * (hour - 18.5))) / 1.74998 * (1.35 if weekday >= 4 else 1) / 1.15)
    lasts: 8 h
  surveys:
    check:
      at: [08:00, 12:00, 17:00, 21:00]
      completed: diligence
      skips_day: 0.04
      items:
        craving: round(clip(normal(3 + 0.6 * person + 0.4 * slow + 0.5 * fast + b1, 2), 0, 12))
        future_drinking:
          at: 08:00
          value: round(clip(normal(3 + 1.2 * person + 0.8 * slow + b2, 1.5), 1, 11))
    location:
      at: 23:00
      passive: true
      items: {risky_hours: "max(0, normal(1 + 0.3 * (person + slow + fast), 1))"}

channels:
  human:
    kind: call
    shifts:
      - {weekdays: Mon-Sun, hours: 13:00-21:00, staff: counselors}
    answer: 0.6
    talk_time: {lognormal: {mean: 20 min, sd: 10 min}}
    wrap_time: 5 min
    no_answer_time: 2 min
    retry: {attempts: 2, after: 20 min}
    expires: 8 h
    service_target: 1 h
    cost: {per_staff_hour: 35}

actions:
  counsel:
    channel: human
    protects: {by: protection, half_life: 2 days}
    tires: 0.1

models:
  week_risk: {auroc: 0.89, window: 7 days}
  day_risk: {auroc: 0.90, window: 24 h}
  hour_risk: {auroc: 0.93, window: 1 h}
  uneven_risk: {auroc: "0.90 if group == 'majority' else 0.77", window: 24 h}
  foresight: {auroc: 1, window: 24 h}

outcomes:
  lapses_each: lapses

# Most of these mark about 90 people a day, which is the work of four counselors.
policies:
  no_outreach: {kind: none}
  in_turn:
    kind: rules
    at: 13:00
    rules: [{when: (patient + day) % 7 == 0, action: counsel}]
  after_a_lapse:
    kind: rules
    at: 13:00
    rules: [{when: reported_lapses(7) > 0, action: counsel, priority: reported_lapses(7)}]
  weekly:
    kind: rules
    at: 13:00
    rules: [{when: week_risk > 0.6, action: counsel, priority: week_risk}]
  daily:
    kind: rules
    at: 13:00
    rules: [{when: day_risk > 0.15, action: counsel, priority: day_risk}]
  hourly:
    kind: rules
    at: [13:00, 14:00, 15:00, 16:00, 17:00, 18:00, 19:00, 20:00]
    rules: [{when: hour_risk > 0.03, action: counsel, priority: hour_risk}]
  uneven:
    kind: rules
    at: 13:00
    rules: [{when: uneven_risk > 0.15, action: counsel, priority: uneven_risk}]
  oracle:
    kind: rules
    at: 13:00
    oracle: true
    rules: [{when: foresight > 0.5, action: counsel}]

report:
  by: [group]
