# Does a text get a patient to log a reading within six hours, and does that wear off?
# Twice a day, each available patient is texted or not, by lot. After a run, try:
#   outreach excursion results/micro-randomized.sqlite --moderators day
name: micro-randomized
days: 42
step: 6 h
replications: 10

parameters: {unprompted: 0.8, prompted: 0.25, wears_off: 0.02}

population:
  size: 80
  traits:
    age: {integers: {low: 25, high: 85}}

patients:
  response: {rate_per_day: unprompted}

channels:
  sms: {kind: message}

actions:
  nudge: {channel: sms, cost: 0.02, respond: prompted * exp(-wears_off * day)}

policies:
  trial:
    kind: random
    at: ["06:00", "12:00"]
    # Availability: not busy just now, and not yet texted three times in these two days.
    who: bernoulli(0.8) and contacts(2) < 3
    actions: {nudge: 2, none: 3}
    record: {recent_texts: contacts(3)}
    reward: responded
    after: 6 h
