# A campaign to get overdue patients to book a visit: is it worth following a text with calls?
# Every number here is an assumption. Replace each with your own before you act on a result.
#
#   outreach check FILE                           what this file means
#   outreach run FILE                             compare its policies
#   outreach run FILE --set parameters.team=3     try a change without editing

start: 2027-01-04
days: 42
replications: 20              # More give narrower intervals.

parameters:                   # Names for numbers that you expect to change.
  team: 2
  pickup: 0.27                # Assumption: the share of unexpected calls that are answered.

population:
  size: 2000
  enroll_per_day: 100
  # For your own roster (CSV, TSV or Excel), replace `size` with these, and take each trait from a
  # column, as in `age: years_since(birthdate)`. Other columns are never stored.
  # file: patients.csv
  # id: member_id
  traits:
    age: {integers: {low: 18, high: 90}}
    language: {choice: {en: 0.8, es: 0.2}}

patients:
  response:
    rate_per_day: 0.002       # Assumption: some book with no prompting.
    ends_outreach: true       # Nobody is contacted after booking.
  fatigue:
    half_life: 7 days
    opt_out: 0.0005           # Assumption, for each contact: 2.5% in a year of weekly texts.

channels:
  sms:
    kind: message
    hours: 09:00-20:00
    delivered: 0.97
    cost: {per_attempt: 0.012}        # Assumption, in dollars.
  voice:                              # An LLM voice agent; `staff` are its phone lines.
    kind: call
    shifts:
      - {weekdays: Mon-Sat, hours: 09:00-19:00, staff: 3}
    answer: pickup
    talk_time: {lognormal: {mean: 3 min, sd: 1 min}}
    no_answer_time: 30 s
    cost: {per_busy_minute: 0.15}     # Assumption: prices run from about 0.07 to 0.31.
  human:
    kind: call
    shifts:
      - {weekdays: Mon-Fri, hours: 09:00-17:00, staff: team}
    answer: pickup
    talk_time: {lognormal: {mean: 8 min, sd: 4 min}}
    wrap_time: 2 min
    no_answer_time: 1 min
    # US rules exempt healthcare calls and texts only up to one a day and three a week.
    # Check that your retries and waits keep within what applies to you.
    retry: {attempts: 2, after: 3 days}
    expires: 14 days
    service_target: 2 days
    cost: {per_staff_hour: 25}        # Assumption: a community health worker's wage.

actions:                      # `respond` is the chance of booking, once the patient is reached.
  text: {channel: sms, respond: 0.08, tires: 0.05}
  voice_call: {channel: voice, respond: 0.2, tires: 0.1}
  human_call: {channel: human, respond: 0.45, tires: 0.05}

policies:                     # Each is compared with the first.
  no_outreach: {kind: none}
  text_only:
    kind: ladder
    stages:
      - {action: text}
  text_then_calls:            # A patient who has not booked after the wait moves on a stage.
    kind: ladder
    stages:
      - {action: text, wait: 4 days}
      - {action: voice_call, wait: 4 days}
      - {action: human_call}

report:
  by: [language]              # Also give results for each group.
