# An experiment that needs no key and costs nothing: vulnmark eval examples/experiment.yml
# To try a model, copy this file, and add it to the contestants. docs/experiments.md lists the keys.
name: example
contestants:
  # - {name: gpt-low, model: "openai:gpt-5.5", reasoning_effort: low}
  # - {name: gpt-high, model: "openai:gpt-5.5", reasoning_effort: high}
  # The baselines of review show what can be scored without understanding the code.
  - baseline:bandit               # a scanner of known dangerous calls
  - baseline:shotgun              # lists five common flaws, and raises a false alarm on all fixed code
  - baseline:always-safe          # finds nothing, yet passes half: the cases that show fixed code
  - baseline:always-vulnerable    # names no kind of flaw, so it passes no case
  # Those of repair mark the top and the bottom.
  - baseline:reference            # applies the upstream fix
  - baseline:noop                 # changes nothing
review:
  suites: [cve]                   # each task below, before and after its fix
  # Add `file` for a harder test of a model. A finding must then name its place, and only a report of the flaw
  # that was fixed is a false alarm. So a baseline that names no place scores there as always-safe does: 50%.
  scopes: [excerpt]
repair:
  tasks: [CVE-2025-43859, CVE-2024-4340, CVE-2025-27516]
  prompt_types: [locate]
max_cost: 10
