# campaign.yaml with responses by Equation 1 of Basu et al. 2024, which is logistic.
# `main` and `hte` are log odds ratios here, so the same numbers are far smaller effects.
# The equation's main effects of age, race and disease, and its noise term, are left at 0.
name: campaign-logistic
start: 2027-01-04
days: 21
replications: 100

parameters: {base: 0.05, main: 0.1, hte: 0.15}

population:
  size: 1000
  cost: 8.975
  traits:
    age: {integers: {low: 18, high: 90}}
    race: {choice: {White: 1, Black: 1, Hispanic: 1, Other: 1}}
    chronic: {bernoulli: 0.5}

patients:
  response: {ends_outreach: true}

channels:
  sms: {kind: message}
  voice: {kind: call, staff: 20, talk_time: 4 min}
  human:
    kind: call
    shifts:
      - {weekdays: Mon-Fri, hours: 09:00-17:00, staff: 4}
    talk_time: 10 min

actions:
  factual: {channel: sms, cost: 0.63, respond: base}
  empathetic:
    channel: sms
    cost: 1.23
    respond: expit(logit(base) + main + hte * (age > 50))
  weekday_text: {channel: sms, weekdays: Mon-Fri, cost: 0.03, respond: base}
  weekend_text:
    channel: sms
    weekdays: Sat-Sun
    cost: 0.03
    respond: expit(logit(base) + main + hte * (race in ('White', 'Other')))
  llm_call: {channel: voice, cost: 1.23, respond: base}
  human_call:
    channel: human
    cost: 5.63
    respond: expit(logit(base) + main + hte * chronic)

policies:
  smart:
    kind: smart
    stages:
      - {options: [factual, empathetic], wait: 3 days}
      - {options: [weekday_text, weekend_text], wait: 4 days}
      - {options: [llm_call, human_call]}
  ab:
    kind: smart
    stages:
      - rules: [{when: patient % 3 == 0, options: [factual, empathetic]}]
        wait: 3 days
      - rules: [{when: patient % 3 == 1, options: [weekday_text, weekend_text]}]
        wait: 4 days
      - rules: [{when: patient % 3 == 2, options: [llm_call, human_call]}]
