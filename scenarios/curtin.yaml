# A synthetic cohort in recovery from alcohol use disorder, with four short surveys a day.
# It was fitted to the figures of Wyant, Sant'Ana, Fronk and Curtin 2024, so matching them is
# calibration and not replication. The loadings of the survey items are invented.
name: curtin
days: 97
step: 1 h
replications: 10

population:
  size: 151
  enroll_per_day: 151 / 7  # So that people start on every weekday.
  follow_up: 90 days

patients:
  hidden:
    person: {normal: {mean: 0, sd: 1}}
    slow: {drift: {memory: 35 days}}
    fast: {drift: {memory: 1 day}}
    diligence: {beta: {a: 4.9, b: 1.1}}
    # How each person uses each scale.
    b1: &bias {normal: {mean: 0, sd: 2}}
    b2: *bias
    b3: *bias
    b4: *bias
    b5: &narrow {normal: {mean: 0, sd: 1.5}}
    b6: *narrow
    b7: *bias
    b8: *bias
    b9: *bias
  lapse:
    # A daily rate that levels off at 0.8, times weights for the hour and the weekday with mean 1.
    rate_per_day: >-
      1 / (1 / 0.8 + exp(5.55 - 3.1 * person - 1.8 * slow - 1.1 * fast
      - 0.8 * exp(-days_since_lapse / 7)))
      * (exp(1.6 * cos(0.261799 * (hour - 18.5))) / 1.74998 * (1.35 if weekday >= 4 else 1) / 1.15)
    lasts: 8 h
  surveys:
    ema:
      at: [08:00, 12:00, 17:00, 21:00]
      completed: diligence
      skips_day: 0.04
      items:
        craving: round(clip(normal(3 + 0.6 * person + 0.4 * slow + 0.5 * fast + b1, 2), 0, 12))
        risky_situation: round(clip(normal(1 + 0.3 * person + 0.2 * slow + 0.3 * fast + b2, 2), 0, 12))
        stressful_event: round(clip(normal(2 + 0.2 * (person + slow + fast) + b3, 2), 0, 12))
        pleasant_event: round(clip(normal(5 - 0.1 * (person + slow + fast) + b4, 2), 0, 12))
        valence: round(clip(normal(7 - 0.2 * (person + slow + fast) + b5, 1.5), 1, 11))
        arousal: round(clip(normal(6 + 0.1 * fast + b6, 1.5), 1, 11))
        # Asked in the morning, about the week ahead.
        future_risk:
          at: 08:00
          value: round(clip(normal(4 + 0.3 * person + 0.2 * slow + b7, 1.5), 1, 11))
        future_stress:
          at: 08:00
          value: round(clip(normal(5 + 0.2 * person + 0.2 * slow + b8, 1.5), 1, 11))
        future_drinking:
          at: 08:00
          value: round(clip(normal(3 + 1.2 * person + 0.8 * slow + b9, 1.5), 1, 11))

outcomes:
  any_lapse: lapses > 0
  lapses_each: lapses

policies:
  watch_only: {kind: none}
