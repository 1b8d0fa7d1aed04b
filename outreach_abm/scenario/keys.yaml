# What each key means, under the class in schema/ that reads it. docs/scenario.md and the JSON Schema
# are made from this by `make docs`. A pair is a default in words, and then the meaning.

Scenario:
  name: [The file's name, Names the results]
  start: ["2027-01-04, or the roster's earliest `joins`", The first day]
  days: The run's length, including warmup
  warmup: The opening stretch that metrics leave out. Shorter than the run
  step: How often patients advance. It divides a day, and is 1 min or more
  replications: How many times each policy is run. More give narrower intervals
  seed: The same seed gives the same results
  parameters: Named numbers, which may stand in any other. Each may use earlier ones
  population: Who the patients are, and when they join
  patients: How patients behave
  channels: The ways of reaching patients, by name
  limits: Caps on how often one patient is tried
  actions: What can be said on a channel, by name
  scheduled: Orders that every policy gets, such as today's backlog
  policies: What is compared, by name. The first is the baseline
  models: Forecasts of a lapse, by name, which policies can read
  outcomes: Named expressions, read for each patient when follow-up ends. Each becomes a metric
  report: How results are grouped
  variants: "Named sets of `dotted.key: value` changes. Every policy runs under each"
Report:
  by: "Traits or expressions to group metrics by, labeled by their text, or `label: expression`. Read
    once, so they may name only traits, `patient` and hidden values drawn once"

Population:
  size: How many patients. With `file`, this many rows are drawn with replacement, afresh in each
    replication; without `size`, each row is one patient
  file: "A roster: CSV, TSV or Excel"
  where: A condition on the roster's columns that keeps a row. It may name no traits or draws
  id: The column that identifies a patient, kept exactly as written
  joins: The column with each patient's date, or date and time, of joining
  date_order: "`day_first` or `month_first`, for dates such as 01/02/2027 in a roster or a rota"
  traits: Each a distribution, or an expression on earlier traits, `patient`, draws and roster columns
  enroll_per_day: Patient i, from 0, joins at 00:00 on day floor(i / this). Alone, it sets the size to
    those who enroll during the run. Not with `joins`
  follow_up: [To the end, How long each patient is followed]
  cost: Charged for each enrolled patient

Patients:
  hidden: Named values that no policy sees. Each is a distribution drawn once, or a `drift`
  state: Variables of your own, by name
  barriers: What keeps a patient from the daily dose
  fatigue: How contacts wear a patient's attention down
  lapse: Spells in which a patient takes no dose
  response: Responding, such as booking a visit
  dropout: Being lost to follow-up
  surveys: What patients are asked, by name
Drift:
  memory: The value has mean 0 and SD 1, and its correlation over a time t is exp(-t / memory)
State:
  start: Read once. It may name earlier state
  update: Read every step
  observed: Whether policies may see it
Barriers:
  level: "The factor that a barrier puts on the chance of a dose: one expression, or one for each barrier"
  effect: "`multiply` or `add`: how easing combines with the levels"
  profiles: The sets of barriers that patients have. Give this or `has`
  redraw_report: With profiles, the chance that the report is a fresh draw
  change_per_day: With profiles, the daily chance that the true profile is a fresh draw
  has: A condition for each barrier, read every step
  reports: ["`has` at the start", "With `has`, a condition for each barrier, read once"]
Profile:
  share: Its weight among the profiles
  has: The names of its barriers
Fatigue:
  half_life: Fatigue halves in this time
  opt_out: The chance, at each contact, of leaving every channel for good
Lapse:
  rate_per_day: The rate of onsets while not lapsed
  lasts: A drawn duration
Response:
  rate_per_day: The rate of unprompted responses
  ends_outreach: Whether a response stops all contact
Dropout:
  rate_per_day: The rate of being lost. Outreach ends, and outcomes are missing
Survey:
  at: Times of day. Patients who have opted out or ended outreach are not asked
  completed: The chance of answering a prompt
  skips_day: The chance of missing a whole day. One draw a day serves all surveys
  tires: The fatigue that each prompt adds, answered or not
  items: The questions, by name. Each is an expression, or has `value` and `at`
  passive: For a sensor, which reports no lapses, and whose gaps are not missed surveys
Item:
  value: The answer. It may name hidden state
  at: [Every prompt, The survey's times at which this is asked]
Forecast:
  file: A model saved by `outreach predict`. Give this or `auroc`
  auroc: The quality of an imagined forecast, from 0.5 to 1. It may depend on traits
  window: With `auroc`, how long a stretch is foreseen
  lead: With `auroc`, how long from now that stretch starts

_Channel:
  eligible: [Everybody, A condition for placing an order]
  retry: [One attempt, What follows an unanswered attempt]
  expires: [Never, "A target, counted from the order, after which a waiting order is dropped"]
  service_target: A target, counted from the order, for its first attempt
  closed: Dates on which the channel does no work
  cost: Its prices
Retry:
  attempts: The most attempts in all
  after: The time from the end of one to the next
Cost:
  per_attempt: For each message or call
  per_busy_minute: For each minute of calls
  per_staff_hour: For each hour rostered, or of overtime, on a call channel
MessageChannel:
  kind: [Required, "`message` sends texts in order"]
  per_second: [Unlimited, The sending rate]
  hours: [All day, When messages may go]
  delivered: The chance that one arrives
CallChannel:
  kind: [Required, "`call` serves both people and LLM voice"]
  staff: A number of people or lines that work all hours. Give this, `shifts` or `rota`
  shifts: A list of shifts
  rota: A table of shifts
  absent: The chance that a worker misses a shift. It may name `day` and `weekday`
  needs: An expression that gives the skill a patient's call takes
  caseload: The most patients for one worker, who then makes all their calls
  answer: The chance that an attempt is answered
  talk_time: [Required if used, A drawn duration. An action may have its own]
  wrap_time: A drawn duration of work after a talk
  no_answer_time: The drawn duration of an unanswered attempt
  inbound: Callers who ring this channel
Shift:
  weekdays: [Every day, The days on which the shift starts]
  hours: [All day, Its hours. Several ranges make several shifts]
  staff: ["", How many work it. Give this or `name`]
  name: One person, whose shifts may not overlap
  skills: A list, or text separated by commas
  breaks: Ranges of hours inside the shift
  from: The first date on which it starts
  until: The last such date
Inbound:
  per_hour: ["0", "The rate of callers: a number, or a table by hour and weekday"]
  hours: [While someone is on shift, When the line is open]
  patience: [No limit, "A drawn duration, after which a caller hangs up"]
  service_target: A duration within which a caller should be answered
Limit:
  attempts: The most attempts for one patient
  per: The rolling duration that they are counted over
  channels: [All, The channels that count]

Action:
  channel: The channel that carries it
  eases: The barriers that it eases
  restores: The chance of ending a lapse
  protects: How it cuts the lapse rate. Of several actions' the strongest counts, as the step ends
  respond: The chance of a response
  respond_after: The response's drawn delay
  tires: How much fatigue a contact adds, from 0 to 1
  cost: Charged for each attempt
  weekdays: [Every day, The days on which its orders may go]
  hours: [All day, The hours in which they may]
  cancel_when: A condition that cancels an order when its turn comes
  talk_time: [The channel's, A drawn duration]
  retry: [The channel's, As for a channel]
  priority: An expression. Higher goes first
  then: A list of follow-ups
Ease:
  barrier: Its name, or `any`
  by: The share of the barrier that is lifted
  half_life: [Until midnight, How the ease fades]
Protects:
  by: The share by which the lapse rate is cut
  half_life: [Until midnight, How the protection fades]
Then:
  upon: "`reached`, `responded`, `unanswered` (each such attempt), `exhausted` (the last) or `expired`"
  chance: The chance that it follows
  after: A drawn delay
  action: A new order. Give this, `calls_in` or `sets`
  calls_in: An action whose call channel the patient rings
  patience: [The channel's, "With `calls_in`, a drawn duration"]
  sets: "`{NAME: expression}` changes state variables"
Scheduled:
  action: What is ordered
  at: A duration from the start, or `2027-01-05 09:30`
  who: [Everybody, A condition]
  priority: [The action's, An expression]
  waited: How old the orders already are

_Controller:
  name: Its label in the logs
  at: ["09:00", One or more times of day to wake]
  every: The time between wakes, 1 min or more. Given without `at`, the first is at 00:00
  who: [Everybody, A condition]
  once: Decide only once for each patient
  priority: [The action's, An expression. A rule's own goes before it]
  record: "Expressions to save with each decision, as a list or as `label: expression`"
  reward: An expression to read after each decision, and save with it
  after: How long after the decision `reward` is read
  oracle: Lets this controller name hidden state, and marks the policy in results
NoOutreach:
  kind: "`none` contacts nobody"
Random:
  kind: "`random` draws an action for each patient"
  actions: "A list, or `{action: weight}`"
Tailored:
  kind: "`tailored` draws evenly among actions that ease a barrier that the patient reported"
  actions: A list of actions that ease barriers
Rules:
  kind: "`rules` takes the first rule that holds, for a channel that the patient is eligible for"
  rules: A list of rules
Rule:
  when: [Always, A condition]
  action: What to order. Give this or `options`
  options: "Actions to draw from: a list, or weights"
  priority: [The controller's, An expression]
Staged:
  kind: "`ladder` and `smart` take each patient through stages"
  stages: A list of stages
Stage:
  action: What to order. Give this, `options` or `rules`
  options: "Actions to draw from: a list, or weights"
  rules: A list of rules
  who: ["Everybody; after the first stage, `not responded`", "A condition, read once"]
  wait: ["0 min", "The time to the next stage from the order's closing, or `{from_order: DURATION}`"]
  stratify: Expressions, read on entry. Each stratum has its own blocks; at most 1,000 strata
  block: ["With `stratify`, twice the smallest", "The size of permuted blocks, which must hold the
    options in proportion"]
  record: Expressions to save with the decision
Bandit:
  actions: The choices, which may include `none`
  features: Expressions, read at the decision
  reward: What it learns from. In it, `responded`, `received` and `times_received` count from the decision
  ridge: The weight of the prior, which is a reward of 0
  per_patient: A model for each patient, in place of one that all share
  half_life: [Never, "What was learned counts half as much after this long, for patients who change"]
  costs: For each action, an amount in the reward's units that it must earn over the others
  budgets: For each action, the most orders in a day. One action must have none
LinUCB:
  kind: "`linucb` takes the highest prediction plus a bonus for doubt; ties evenly"
  exploration: The bonus, in standard errors for noise of 1
Thompson:
  kind: "`thompson` takes each action with the posterior chance that it is best, computed to about 0.01"
  exploration: The reward's assumed noise SD
EpsilonGreedy:
  kind: "`epsilon_greedy` mostly takes the highest prediction"
  epsilon: The chance of taking any action evenly instead
BarrierFilter:
  kind: "`barrier_filter` learns each patient's barriers from their doses"
  actions: Actions that ease barriers. Listing `none` changes nothing
  rest: Whether it may send nothing
  least_gain: It rests a patient whose chance of a dose no message is expected to raise by this much
Index:
  kind: "`index` spends staff time where it gains most"
  actions: What it may order. Each patient gets one at a time
  worth: What one dose is worth, in money. An attempt must then gain more than its own cost, wages
    apart. Without it, any gain is worth a free line
  response_worth: ["0, or 1 if nobody takes doses", How many doses a first response counts as]
  floor: A least share of staff time for each group
  longest_gap: A patient whom none of `actions` has reached for this long goes first, at every wake
    until one does
  believes: "Dotted keys and values that it takes for true, such as `{actions.counsel.restores: 0.3}`.
    The patients are unchanged"
Floor:
  by: An expression that gives the group
  share: Each group gets at least this share of its proportional part of each channel's minutes, as far
    as it has patients with something to gain
Custom:
  kind: "`custom` asks a class of your own"
  class: The class's name
  actions: All that it may order
  observes: "The expressions that it is shown: a list, or `label: expression`"
  settings: "Keyword arguments for the class, such as `{calls: 50}`. They may name `parameters`, so
    they can be swept"
