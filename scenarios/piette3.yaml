# Piette et al. 2015, simulation 3: texts lose their effect when they come every day.
# Three equal groups start with the barriers disease, medicine, and disease with forgetting.
name: piette3
days: 180
replications: 100

population: {size: 60}

patients:
  state:
    attention:
      start: 1
      update: 0.95 * attention if contacts(3) >= 3 else min(1, 1.1 * attention)
  barriers:
    level: 0.65
    has:
      disease: patient % 3 != 1
      medicine: patient % 3 == 1
      forgetting: patient % 3 == 2
    reports:
      disease: patient % 3 != 1
      medicine: patient % 3 == 1
      forgetting: patient % 3 == 2

channels:
  sms: {kind: message}

actions:
  why_it_matters: {channel: sms, eases: {barrier: disease, by: 0.7 * attention}}
  medicine_facts: {channel: sms, eases: {barrier: medicine, by: 0.7 * attention}}
  reminder: {channel: sms, eases: {barrier: forgetting, by: 0.7 * attention}}

policies:
  tailored: {kind: tailored, actions: [why_it_matters, medicine_facts, reminder]}
  random: {kind: random, actions: [why_it_matters, medicine_facts, reminder]}
  reminders: {kind: rules, rules: [{action: reminder}]}
  linucb:
    kind: linucb
    actions: [why_it_matters, medicine_facts, reminder, none]
    features:
      - adherence_after('why_it_matters', 5, 1 if reports('disease') else 0.6)
      - adherence_after('medicine_facts', 5, 1 if reports('medicine') else 0.6)
      - adherence_after('reminder', 5, 1 if reports('forgetting') else 0.6)
      - contacts(2) >= 1
      - contacts(3) >= 2
    reward: adherence(1)
    after: 1 day
  barrier_filter: {kind: barrier_filter, actions: [why_it_matters, medicine_facts, reminder]}

# The paper's text describes the product form; its figures for fixed policies fit the additive one.
variants:
  product: {}
  additive: {patients.barriers.effect: add}
