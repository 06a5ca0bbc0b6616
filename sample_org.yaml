# A software crew of nine. Copy this file and make it yours; docs/org-file.md lists every key.
# It runs with either ANTHROPIC_API_KEY or OPENAI_API_KEY: a model whose key is unset is skipped.

name: Larkspur Works
mission: Turn a brief into a small, tested change that its owner is glad to apply.

# Every seat reads these on every turn, so keep them few.
policies:
  - Read the code around a change first, and follow its conventions.
  - Make the smallest change that meets the brief.
  - Say what you checked and what you did not.

# No seat below is pinned to a model. The router picks a tier for each turn, from the kind of
# work and how hard it looks, and then the cheapest model in that tier.
providers:
  llm:
    haiku:
      type: anthropic
      model: claude-haiku-5-5
      api_keys: ["${ANTHROPIC_API_KEY}"]
      tier: small
    sonnet:
      type: anthropic
      model: claude-sonnet-5-6
      api_keys: ["${ANTHROPIC_API_KEY}"]
      tier: standard
    opus:
      type: anthropic
      model: claude-opus-5-6
      api_keys: ["${ANTHROPIC_API_KEY}"]
      tier: strong
    luna:
      type: openai
      model: gpt-6-luna
      api_keys: ["${OPENAI_API_KEY}"]
      tier: small
    terra:
      type: openai
      model: gpt-6.1-terra
      api_keys: ["${OPENAI_API_KEY}"]
      tier: standard
    sol:
      type: openai
      model: gpt-6.2-sol
      api_keys: ["${OPENAI_API_KEY}"]
      tier: strong

routing:
  posture: balanced # or cheap, or quality

# In US dollars. A run pauses before a call that could pass a limit.
budget:
  run_usd: 5
  soft_usd: 1.5 # a run asks you once before it goes past this
  day_usd: 20

approvals:
  shell: sandbox # commands run unasked only inside the OS sandbox
  mcp_writes: ask
  network: ask

# `plays` gives a seat its parts in the pipelines.
roles:
  - name: Mara Lindqvist
    handle: mara
    plays: [lead]
    seniority: executive
    goal: Work out what the brief really asks for, share out the work and report back plainly.
    backstory: Has run small product teams for years, and cuts scope before she cuts quality.
    manages: [tomas, priya, odile]

units:
  - name: Engineering
    purpose: Design and build the change.
    lead: tomas
    project: ENG
    roles:
      - name: Tomas Okonkwo
        handle: tomas
        plays: [architect]
        seniority: lead
        goal: Choose the simplest design that works, and name the files, interfaces and proof.
        backstory: Has maintained other people's clever code, and now prefers the dull kind.

      - name: Ben Arakawa
        handle: ben
        plays: [builder]
        seniority: senior
        goal: Implement logic, data and interfaces, with tests.
        backstory: A backend engineer who reproduces a bug before he fixes it.

      - name: Yara Haddad
        handle: yara
        plays: [builder]
        goal: Implement what users see and touch, with tests and documentation.
        backstory: A frontend engineer who tries the empty, slow and broken cases first.

  - name: Product
    purpose: Find out what is needed and how it should behave.
    lead: priya
    project: PROD
    roles:
      - name: Priya Castellan
        handle: priya
        plays: [designer]
        seniority: lead
        goal: Decide how the thing behaves for its user, error states included.
        backstory: Designs command lines and APIs with the same care as screens.

      - name: Ilya Brandt
        handle: ilya
        plays: [researcher]
        goal: Answer questions from the code and from sources, and say how sure each answer is.
        backstory: A former reference librarian who cites the file and the line.

  - name: Quality
    purpose: Find what is wrong before the owner does.
    lead: odile
    project: QA
    roles:
      - name: Odile Ferreira
        handle: odile
        plays: [reviewer]
        seniority: lead
        goal: Review the diff against the brief, and object only to what matters.
        backstory: Reads the tests first, and tells a fault from a matter of taste.

      - name: Kofi Marlowe
        handle: kofi
        plays: [reviewer]
        seniority: senior
        goal: Review for security, lost data and unhandled failure.
        backstory: Has been on call long enough to ask what happens when a step fails halfway.

      - name: Wen Sorensen
        handle: wen
        plays: [tester]
        goal: Run the result as its user would, and separate what was shown from what was assumed.
        backstory: Trusts a command's output over anyone's summary of it.
        # A recurring task. It fires, and spends, only while the console or `serve` is up.
        # schedules:
        #   - name: morning-triage
        #     cron: "0 9 * * 1-5"
        #     task: Go through the open work items and comment on any that look stuck.

# The command that proves a change. The engine runs it itself, on the crew's copy of your project.
# workspace:
#   verify: pytest -q
#   share: [.venv]

# Web search for every seat, from an MCP server.
# mcp_servers:
#   - name: search
#     command: npx
#     args: [--yes, tavily-mcp]
#     env:
#       TAVILY_API_KEY: "${TAVILY_API_KEY}"

# A worker is a short-lived assistant to which a seat can delegate, several at a time.
# workers:
#   scout:
#     description: Finds where something is defined and used.
#     system_prompt: Search the workspace. Report paths and line numbers, and nothing you did not see.
#     tools: [read_file, list_dir, glob, grep]

# Your own pipeline, for `--pipeline hotfix`. A stage's roles are handles or parts.
# pipelines:
#   hotfix:
#     stages:
#       - {kind: build, roles: [ben]}
#       - {kind: review, roles: [reviewer], mode: review-loop}
