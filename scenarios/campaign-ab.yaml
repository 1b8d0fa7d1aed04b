# The patients of campaign.yaml, split into three A/B tests as in Basu et al. 2024.
# Each stage randomizes its own third, so everybody gets one contact.
# Exact values: 22.5% respond, at 10.44 dollars a patient.
name: campaign-ab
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
  factual: {channel: sms, cost: 0.63, respond: base + main + hte * (age <= 50)}
  empathetic: {channel: sms, cost: 1.23, respond: base + main + hte * (age > 50)}
  weekday_text:
    channel: sms
    weekdays: Mon-Fri
    cost: 0.03
    respond: base + main + hte * (race in ('Black', 'Hispanic'))
  weekend_text:
    channel: sms
    weekdays: Sat-Sun
    cost: 0.03
    respond: base + main + hte * (race in ('White', 'Other'))
  llm_call: {channel: voice, cost: 1.23, respond: base + main + hte * (not chronic)}
  human_call: {channel: human, cost: 5.63, respond: base + main + hte * chronic}

policies:
  ab:
    kind: smart
    stages:
      - rules: [{when: patient % 3 == 0, options: [factual, empathetic]}]
        wait: 3 days
      - rules: [{when: patient % 3 == 1, options: [weekday_text, weekend_text]}]
        wait: 4 days
      - rules: [{when: patient % 3 == 2, options: [llm_call, human_call]}]
