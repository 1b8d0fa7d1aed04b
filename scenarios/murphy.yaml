# The SMART for depression in Figure 1 of Murphy et al. 2007, with the remission rates of Figure 2.
# Exact values: A then augmenting gives 42 + 16 = 58% remission, and B then augmenting 40 + 25 = 65%.
# The paper gives only those four products. Their factors, the rate after a switch and the
# depression score are our assumptions.
name: murphy
days: 113
replications: 20

parameters:
  early_a: 0.6  # Response by week 8.
  early_b: 0.5
  responder_a: 0.7  # Remission at week 16, from here on.
  responder_b: 0.8
  augment_a: 0.4
  augment_b: 0.5
  switch_any: 0.3

population:
  size: 4000
  traits:
    side_effects: {uniform: {low: 0, high: 10}}

channels:
  prescription: {kind: message}

actions:
  drug_a: {channel: prescription, respond: early_a}
  drug_b: {channel: prescription, respond: early_b}
  augment: {channel: prescription}
  switch: {channel: prescription}

outcomes:
  remission: >-
    bernoulli(
    (responder_a if received('drug_a') else responder_b) if responded
    else switch_any if received('switch')
    else augment_a if received('drug_a') else augment_b)
  # Lower is better. Switching beats augmenting where side effects are above 5.
  depression: >-
    14 - 6 * responded - 2 * received('drug_b') + 0.4 * side_effects * (not responded)
    + received('switch') * (4 - 0.8 * side_effects) + normal(0, 4)

policies:
  smart:
    kind: smart
    stages:
      - {options: [drug_a, drug_b], wait: {from_order: 56 days}}
      - {options: [augment, switch]}
  a_then_augment:
    kind: ladder
    stages:
      - {action: drug_a, wait: {from_order: 56 days}}
      - {action: augment}
  b_then_augment:
    kind: ladder
    stages:
      - {action: drug_b, wait: {from_order: 56 days}}
      - {action: augment}
