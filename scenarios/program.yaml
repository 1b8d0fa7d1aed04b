# A real rota with two what-ifs: add a second Spanish speaker, or wait longer before staff call.
# Every value is an assumption. The roster is random, and comes from make_rosters.py.
name: program
start: 2027-01-04
days: 60

parameters: {callback: 0.04}

population:
  file: program-roster.csv
  where: missing(deathdate) and years_since(birthdate) >= 18
  size: 3000
  traits:
    age: years_since(birthdate)
    language: "'es' if ethnicity == 'hispanic' and bernoulli(0.7) else 'en'"
    text_consent: {bernoulli: 0.85}

patients:
  hidden:
    reachable: {beta: {a: 2, b: 4}}
  fatigue: {half_life: 7 days, opt_out: 0.02 * fatigue}
  response: {rate_per_day: 0.001, ends_outreach: true}

channels:
  sms: {kind: message, hours: 08:00-21:00, delivered: 0.95, eligible: text_consent, cost: {per_attempt: 0.012}}
  voice:
    kind: call
    shifts:
      - {weekdays: Mon-Sat, hours: 09:00-20:00, staff: 4}
    answer: min(1, reachable * (1.3 if hour >= 17 else 1))
    talk_time: {lognormal: {mean: 3 min, sd: 2 min}}
    no_answer_time: 30 s
    retry: {attempts: 2, after: 1 day}
    cost: {per_busy_minute: 0.14}
  human:
    kind: call
    rota: program-rota.csv
    closed: [2027-01-18, 2027-02-15]
    absent: 0.05
    needs: language
    answer: reachable
    talk_time: {lognormal: {mean: 12 min, sd: 6 min}}
    wrap_time: 3 min
    no_answer_time: 2 min
    retry: {attempts: 3, after: 1 day}
    expires: 21 days
    service_target: {open: 16 h}
    inbound: {patience: {exponential: {mean: 4 min}}, service_target: 60 s}
    cost: {per_staff_hour: 35}

limits:
  - {attempts: 1, per: 24 h}
  - {attempts: 3, per: 7 days}

actions:
  invite:
    channel: sms
    respond: 0.08
    respond_after: {exponential: {mean: 6 h}}
    tires: 0.1
    then:
      - {upon: reached, chance: callback, after: {exponential: {mean: 2 h}}, calls_in: book}
  llm_call:
    channel: voice
    respond: 0.2 if age < 65 else 0.1
    tires: 0.15
    then:
      - {upon: reached, chance: 0.1, calls_in: book, patience: 60 s}  # a warm transfer
  book: {channel: human, respond: 0.55, tires: 0.1}

scheduled:
  - {action: book, at: 0 min, who: patient < 200, waited: 3 days}

policies:
  stepped:
    kind: ladder
    stages:
      - {action: invite, wait: 3 days}
      - {action: llm_call, wait: 4 days}
      - {action: book}

variants:
  today: {}
  second_speaker: {channels.human.rota: program-rota-plus.csv}
  longer_wait: {policies.stepped.stages.1.wait: 14 days}

report:
  by: [language, "age >= 65"]
