# What made frozen.sqlite. Every release must open that file as it stands, so never make it anew.
# Chance decides only who goes first, so each value in test_format_1.py follows by hand.
days: 2
replications: 2
population: {file: roster.csv, id: id, joins: joined, traits: {language: language}}
patients:
  response: {rate_per_day: 0}
  surveys:
    check: {at: "20:00", items: {mood: 3 + patient}}
channels:
  sms: {kind: message}
  human: {kind: call, staff: 1, talk_time: 10 min, cost: {per_attempt: 2}}
  clerk: {kind: call, staff: 0, talk_time: 5 min, expires: 1 h}
actions:
  text:
    channel: sms
    cost: 0.25
    respond: language == 'es'
    then:
      - {upon: responded, after: 30 min, calls_in: call}
      - {upon: reached, action: letter}
  call: {channel: human}
  letter: {channel: clerk}
policies:
  calls: {kind: random, actions: [call], priority: -patient}
  texts: {kind: random, actions: [text], once: true, record: [language], reward: responded, after: 1 h}
outcomes: {called: "received('call')"}
report: {by: [language]}
