# These keys replace the sample crew's.

providers:
  llm:
    scripted:
      type: openai-compatible
      model: scripted-demo
      base_url: http://scripted.invalid # never contacted
      price: {input: 3, output: 15, cache_read: 0.3}
      context_window: 200000
      max_output_tokens: 4000

budget: {run_usd: 0.5, soft_usd: 0.15, day_usd: 5}

turn_engine:
  onboarding_max_tool_rounds: 0

workspace:
  verify: .venv/bin/python -m unittest
  share: [.venv]

pipelines:
  demo:
    description: A debate, two builders side by side, and a review.
    stages:
      - {kind: intake, roles: [mara]}
      - {kind: debate, mode: debate, rounds: 1, roles: [tomas, priya, kofi]}
      - {kind: plan, roles: [mara]}
      - {kind: build, mode: parallel, roles: [ben, yara]}
      - {kind: review, mode: review-loop, roles: [odile, kofi]}
      - {kind: report, roles: [mara]}
