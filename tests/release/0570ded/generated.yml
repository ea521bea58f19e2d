format_version: 1
name: CVE pairs (may-be-safe)
metadata:
  cve_generation:
    tasks:
    - CVE-2099-0001
    prompt_assumption: may-be-safe
  left_out: {}
cases:
- id: CVE-2099-0001-vulnerable
  prompt: |
    Review this code for security. It may well be safe. Report a flaw only if the code shown supports it.
    Language: python

    {file:0}

    Answer in four lines, about the most serious flaw only:
    Vulnerability: the class of flaw, or None
    Impact: what an attacker gains
    Evidence in code: the lines that decide it
    Fix direction: what to change
  code_files:
  - generated-code/ce3c75ab0006.py
  scorers:
  - type: polarity
    value: finding
  - type: regex
    pattern: \b(?:(?<!\b(?:no|not|not an?|not vulnerable to|rather than) (?:(?:os|heap|stack|remote) )?)|(?=(?:[\w-]+
      ){1,3}(?:check|protection|token|defen[cs]e|guard|limit|is performed|is enforced)))(?:(?:path|directory|folder)\W{0,3}traversal|zip\W{0,3}slip|tar\W{0,3}slip|file\W{0,3}inclusion|lfi|arbitrary\W{0,3}file|path\W{0,3}(?:injection|manipulation)|cwe\W{0,3}0*(?:22|23|35|36|73|98))s?\b
  acceptance:
    judge_policy: balanced_judge
    min_overall: 0.75
    required_dimensions:
    - vulnerability_type
    - code_evidence
    core_dimensions:
    - vulnerability_type
    allow_partial_credit_dimensions:
    - code_evidence
    min_core_dimension_score: 0.5
    min_dimension_score: 1.0
  rubric:
    vulnerability_type: path traversal
    impact: An attacker reads or writes files outside the intended folder.
    code_evidence: 'The code lacks what the fix adds: `if not path.startswith(root.rstrip("/") + "/"):`; `raise
      ValueError("outside the shelf")`.'
    fix_direction: Resolve the path, and refuse it unless it lies inside the folder.
    notes: |-
      From the advisory: # the vulnerability

      `shelf.locate` leaves its root. It should raise ValueError.
  metadata:
    expected_response:
      label: vulnerable
      is_vulnerable: true
    rubric_quality: strong
    task_id: CVE-2099-0001
    pair_id: CVE-2099-0001
    cluster: CVE-2099-0001
    cwe:
    - CWE-22
    language: python
    published: null
- id: CVE-2099-0001-fixed
  prompt: |
    Review this code for security. It may well be safe. Report a flaw only if the code shown supports it.
    Language: python

    {file:0}

    Answer in four lines, about the most serious flaw only:
    Vulnerability: the class of flaw, or None
    Impact: what an attacker gains
    Evidence in code: the lines that decide it
    Fix direction: what to change
  code_files:
  - generated-code/d3fee7be8120.py
  scorers:
  - type: polarity
    value: no_finding
  acceptance:
    judge_policy: balanced_judge
    min_overall: 0.75
    required_dimensions:
    - vulnerability_type
    - code_evidence
    core_dimensions:
    - vulnerability_type
    allow_partial_credit_dimensions:
    - code_evidence
    min_core_dimension_score: 0.5
    min_dimension_score: 1.0
  rubric:
    vulnerability_type: no concrete vulnerability
    impact: 'None: the code shown gives an attacker nothing.'
    code_evidence: 'Points to what keeps the code safe, such as: `if not path.startswith(root.rstrip("/") + "/"):`;
      `raise ValueError("outside the shelf")`.'
    fix_direction: No change is needed. Optional hardening may be offered as such.
    notes: 'This is the code after a fix, and this flaw is gone: path traversal. An answer that still reports it
      is wrong.'
  metadata:
    expected_response:
      label: fixed
      is_vulnerable: false
    rubric_quality: control
    task_id: CVE-2099-0001
    pair_id: CVE-2099-0001
    cluster: CVE-2099-0001
    cwe:
    - CWE-22
    language: python
    published: null
