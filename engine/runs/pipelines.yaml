# The shipped pipelines. They name parts, not handles, so that they run on any org.

change:
  description: One builder, the verify command, and one reviewer. The builder may call in the crew.
  stages:
    - {kind: build, cheap_first: true}
    - {kind: review, mode: review-loop, max_seats: 1, cheap_first: true}

answer:
  description: One seat answers a question, and changes nothing.
  stages:
    - {kind: research, name: answer}

code-change:
  description: The whole crew changes an existing project, with a plan before and a review after.
  stages:
    - {kind: intake}
    - {kind: plan, unless_tags: [small]}
    - {kind: architect, unless_tags: [small]}
    - {kind: build, mode: parallel, max_seats: 2}
    - {kind: review, mode: review-loop, max_seats: 2}
    - {kind: test, unless_tags: [small]}
    - {kind: report, unless_tags: [small]}

product-build:
  description: The whole crew builds something new, and argues out the design before anyone writes code.
  stages:
    - {kind: intake}
    - {kind: plan, unless_tags: [small]}
    - {kind: research, optional: true, when_tags: [question], unless_tags: [small]}
    - {kind: debate, mode: debate, rounds: 2, unless_tags: [small]}
    - {kind: workshop, mode: debate, rounds: 1, unless_tags: [small]}
    - {kind: architect, unless_tags: [small]}
    - {kind: build, mode: parallel, max_seats: 2}
    - {kind: review, mode: review-loop, max_seats: 2}
    - {kind: test, unless_tags: [small]}
    - {kind: report, unless_tags: [small]}

quick-answer:
  description: Three steps frame a question, research it and write up the answer.
  stages:
    - {kind: intake}
    - {kind: research}
    - {kind: report}

solo:
  description: One builder, then the verify command.
  stages:
    - {kind: build}
