# The shipped pipelines. They name parts, not handles, so that they run on any org.

product-build:
  description: Builds something new. The crew argues out the design before anyone writes code.
  stages:
    - {kind: intake}
    - {kind: plan, unless_tags: [small]}
    - {kind: research, optional: true, unless_tags: [small]}
    - {kind: debate, mode: debate, rounds: 2, unless_tags: [small]}
    - {kind: workshop, mode: debate, rounds: 1, unless_tags: [small]}
    - {kind: architect, unless_tags: [small]}
    - {kind: build, mode: parallel}
    - {kind: review, mode: review-loop, max_iterations: 2}
    - {kind: test, unless_tags: [small]}
    - {kind: report, unless_tags: [small]}

code-change:
  description: Changes an existing project, with a plan before and a review after.
  stages:
    - {kind: intake}
    - {kind: plan, unless_tags: [small]}
    - {kind: architect, unless_tags: [small]}
    - {kind: build, mode: parallel}
    - {kind: review, mode: review-loop, max_iterations: 2}
    - {kind: test, unless_tags: [small]}
    - {kind: report, unless_tags: [small]}

quick-answer:
  description: Answers a question and changes nothing.
  stages:
    - {kind: intake}
    - {kind: research}
    - {kind: report}

solo:
  description: One builder, then the verify command.
  stages:
    - {kind: build}
