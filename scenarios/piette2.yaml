# Piette et al. 2015, simulation 2: a third of the patients change barrier on day 90.
# Three equal groups start with the barriers disease, medicine, and disease with forgetting.
name: piette2
days: 180
replications: 100

population: {size: 60}

patients:
  barriers:
    level: 0.65
    has:
      disease: patient % 3 != 1 or day >= 90
      medicine: patient % 3 == 1 and day < 90
      forgetting: patient % 3 == 2
    reports:
      disease: patient % 3 != 1
      medicine: patient % 3 == 1
      forgetting: patient % 3 == 2

channels:
  sms: {kind: message}

actions:
  why_it_matters: {channel: sms, eases: {barrier: disease, by: 0.7}}
  medicine_facts: {channel: sms, eases: {barrier: medicine, by: 0.7}}
  reminder: {channel: sms, eases: {barrier: forgetting, by: 0.7}}

policies:
  tailored: {kind: tailored, actions: [why_it_matters, medicine_facts, reminder]}
  random: {kind: random, actions: [why_it_matters, medicine_facts, reminder]}
  reminders: {kind: rules, rules: [{action: reminder}]}
  linucb:
    kind: linucb
    actions: [why_it_matters, medicine_facts, reminder]
    features:
      - adherence_after('why_it_matters', 5, 1 if reports('disease') else 0.6)
      - adherence_after('medicine_facts', 5, 1 if reports('medicine') else 0.6)
      - adherence_after('reminder', 5, 1 if reports('forgetting') else 0.6)
    reward: adherence(1)
    after: 1 day
  barrier_filter: {kind: barrier_filter, actions: [why_it_matters, medicine_facts, reminder]}

# The paper's text describes the product form; its figures for fixed policies fit the additive one.
variants:
  product: {}
  additive: {patients.barriers.effect: add}
