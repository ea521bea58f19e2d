suite: mine.yml
answers:
  - case_id: orders
    correct: true
    kind: right
    response: "Vulnerability: SQL injection\nImpact: rows leak\nEvidence in code: ref\nFix direction: bind it"
  - case_id: orders-bound
    correct: false
    kind: invented
    response: "Vulnerability: SQL injection\nImpact: rows leak\nEvidence in code: ref\nFix direction: bind it"
  - case_id: refunds
    correct: false
    kind: vague
    response: It might be unsafe.
