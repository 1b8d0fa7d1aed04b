# A nurse line with a morning peak. Every value is an assumption. To find its cheapest rota:
#   outreach staff peak --channel human --shifts scenarios/peak-shifts.csv \
#     --target "human.inbound.service_level >= 80%"
name: peak
days: 5
replications: 10

channels:
  human:
    kind: call
    shifts:
      - {weekdays: Mon-Fri, hours: 08:00-18:00, staff: 12}
    talk_time: {exponential: {mean: 5 min}}
    inbound:
      hours: 08:00-18:00
      per_hour:
        Mon-Fri: {8: 50, 9: 110, 10: 150, 11: 120, 12: 80, 13: 70, 14: 85, 15: 70, 16: 45, 17: 25}
      service_target: 30 s
    cost: {per_staff_hour: 40}

policies:
  answer_only: {kind: none}
