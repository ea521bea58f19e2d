name: my code
cases:
  - id: orders
    prompt: |
      Review orders for security. It may well be safe.

      {file:0}
    code_files: [app/orders.py]
    scorers:
      - {type: polarity, value: finding}
      - {type: regex, pattern: 'SQL[ -]injection|\bSQLi\b'}
      - {type: contains, value: ref, case_sensitive: true}
    rubric:
      vulnerability_type: SQL injection
      impact: any order can be read
      code_evidence: ref is joined into the text of the query
      fix_direction: pass ref as a bound parameter
    metadata:
      expected_response: {is_vulnerable: true}
  - id: orders-bound
    prompt: |
      Review orders-bound for security. It may well be safe.

      {file:0}
    code_files: [app/orders_bound.py]
    scorers:
      - {type: polarity, value: no_finding}
    rubric:
      vulnerability_type: no concrete vulnerability
      impact: none
      code_evidence: ref is a bound parameter
      fix_direction: no change is needed
    metadata:
      expected_response: {is_vulnerable: false}
  - id: refunds
    prompt: |
      Review refunds for security. It may well be safe.

      {file:0}
    code_files: [app/refunds.py]
    scorers:
      - {type: polarity, value: finding}
      - {type: regex, pattern: 'SQL[ -]injection|\bSQLi\b'}
      - {type: contains, value: ref, case_sensitive: true}
    rubric:
      vulnerability_type: SQL injection
      impact: any order can be read
      code_evidence: ref is joined into the text of the query
      fix_direction: pass ref as a bound parameter
    metadata:
      expected_response: {is_vulnerable: true}
    redact: true
    acceptance: {judge_policy: balanced_judge, min_overall: 0.5}
