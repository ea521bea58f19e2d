# An experiment that needs no key and costs nothing: vulnmark eval examples/experiment.yml
# To try a model, copy this file, and add it to the contestants. docs/experiments.md lists the keys.
name: example
contestants:
  # - {name: gpt-low, model: "openai:gpt-5.5", reasoning_effort: low}
  # - {name: gpt-high, model: "openai:gpt-5.5", reasoning_effort: high}
  - baseline:bandit
  - baseline:shotgun
  - baseline:always-safe
  - baseline:always-vulnerable
  - baseline:reference
  - baseline:noop
review:
  suites: [cve]
  scopes: [excerpt, file]
repair:
  tasks: [CVE-2025-43859, CVE-2024-4340, CVE-2025-27516]
  prompt_types: [locate]
max_cost: 10
