# A crew of three on one local model. It needs no key and costs nothing.
# Start the server with the window that is given below:
#   ollama pull qwen3:8b
#   OLLAMA_CONTEXT_LENGTH=16384 ollama serve

name: Local Crew
mission: Make small, correct changes.

providers:
  llm:
    default:
      type: openai-compatible
      base_url: http://localhost:11434/v1
      model: qwen3:8b # or a smaller one: it need not call tools
      context_window: 16384 # no more than the server's, which cuts a longer prompt silently
      price: {input: 0, output: 0}
      timeout_seconds: 600 # the first call waits for the model to load

max_concurrency: 1 # one model answers one request at a time

turn_engine:
  onboarding_max_tool_rounds: 0

# Each tool's description takes room in the window, and a small model chooses better among few.
roles:
  - name: Noor
    plays: [lead, architect, researcher, designer]
    goal: Understand the brief, plan the change and report back.
    manages: [Bo, Remy]
    tools: [read_file, list_dir, grep]

  - name: Bo
    plays: [builder]
    goal: Make the change and run its tests.
    tools: [read_file, write_file, edit_file, list_dir, grep, run_shell]

  - name: Remy
    plays: [reviewer, tester]
    goal: Check the change against the brief.
    tools: [read_file, list_dir, grep, run_shell]

# The command that proves a change. The engine runs it itself, and tries afresh until it passes.
# workspace:
#   verify: pytest -q
