# A screening campaign: invite 6,000 people at once, or in weekly waves that the line can absorb?
# Every value is an assumption. To respond is to book a screening.
name: screening
days: 70

parameters: {waves: 6}

population:
  size: 6000

patients:
  hidden:
    reachable: {beta: {a: 2, b: 4}}
  response: {rate_per_day: 0.001, ends_outreach: true}

channels:
  sms: {kind: message, hours: 09:00-17:00, per_second: 0.1, delivered: 0.93, cost: {per_attempt: 0.012}}
  schedulers:
    kind: call
    shifts:
      - {weekdays: Mon-Fri, hours: 09:00-18:00, breaks: 13:00-13:30, staff: 3}
    answer: reachable
    talk_time: {lognormal: {mean: 6 min, sd: 3 min}}
    wrap_time: 2 min
    no_answer_time: 1 min
    retry: {attempts: 2, after: 2 days}
    service_target: {business_days: 5}
    inbound: {patience: {exponential: {mean: 3 min}}, service_target: 60 s}
    cost: {per_staff_hour: 25}

actions:
  invite:
    channel: sms
    weekdays: Mon-Fri
    respond: 0.05  # Books online.
    respond_after: {exponential: {mean: 1 day}}
    then:
      - {upon: reached, chance: 0.12, after: {exponential: {mean: 45 min}}, calls_in: book}
  book: {channel: schedulers, respond: 0.85}
  chase: {channel: schedulers, respond: 0.4}

policies:
  all_at_once:
    kind: ladder
    stages:
      - {action: invite, wait: 7 days}
      - {action: chase}
  weekly_waves:
    kind: ladder
    who: patient % waves <= day // 7  # Another share becomes due each Monday.
    stages:
      - {action: invite, wait: 7 days}
      - {action: chase}
