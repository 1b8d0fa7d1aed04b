# A trial that staff can keep up with, of a program that they cannot. Try: outreach rollout shared-queue
# One worker has time for 240 calls. The trial needs about 200 and measures an effect of 0.50.
# At rollout 160 of the 400 patients are never called, and the effect is 0.5 * 240 / 400 = 0.30.
name: shared-queue
days: 5
replications: 100

population: {size: 400}

channels:
  human:
    kind: call
    shifts:
      - {weekdays: Mon-Fri, hours: 09:00-17:00, staff: 1}
    talk_time: 10 min
    cost: {per_staff_hour: 35}

actions:
  call: {channel: human, respond: 0.5}

policies:
  trial:
    kind: smart
    stages:
      - options: [call, none]
