# Can two nurses reach discharged patients within two business days?
# Every value is an assumption. The discharges are random, and come from make_rosters.py.
name: discharge
days: 49  # Six weeks of discharges, from the first in the file, and a week to finish.

population:
  file: discharge-roster.csv
  id: id
  joins: discharged
  traits:
    high_risk: risk == 'high'

patients:
  hidden:
    reachable: {beta: {a: 3, b: 3}}
  response: {ends_outreach: true}  # To respond is to complete the follow-up call.

channels:
  nurse:
    kind: call
    shifts:
      - {weekdays: Mon-Fri, hours: 08:30-17:00, breaks: 12:30-13:00, staff: 2}
    closed: [2027-01-18, 2027-02-15]
    absent: 0.05
    answer: reachable
    talk_time: {lognormal: {mean: 18 min, sd: 8 min}}
    wrap_time: 7 min
    no_answer_time: 3 min
    retry: {attempts: 3, after: 3 h}
    service_target: {business_days: 2}
    expires: {business_days: 2}
    cost: {per_staff_hour: 48}

actions:
  follow_up: {channel: nurse, respond: 1}

policies:
  oldest_first: {kind: rules, every: 1 h, once: true, rules: [{action: follow_up}]}
  high_risk_first:
    kind: rules
    every: 1 h
    once: true
    rules:
      - {action: follow_up, priority: high_risk}

variants:
  two_nurses: {}
  three_nurses: {channels.nurse.shifts.0.staff: 3}

report:
  by: [high_risk]
