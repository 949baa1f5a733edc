files: { sum.js: "a - b\nreturn\n" }
tests:
  - name: reports of one line are one finding, and a refuted one is set apart
    workflow: bug-sweep
    answers:
      - { label: "find:merge", reply: { duplicates: [] } }
      - label: "find:*"
        reply:
          findings:
            - { file: sum.js, line: 1, severity: high, summary: it subtracts, evidence: a - b }
            - { file: sum.js, line: 2, severity: low, summary: it returns nothing, evidence: return }
      - label: "verify:*"
        replies:
          - { verdict: confirmed, severity: high, confidence: 1, reason: traced }
          - { verdict: false-positive, severity: low, confidence: 1, reason: meant }
    expect:
      result_includes:
        { findings: [{ summary: it subtracts, status: new }], refuted: [{ summary: it returns nothing }] }

  - name: a finder that fails is named in the report
    workflow: bug-sweep-deep
    answers:
      - { label: "find:data-contracts", fail: the model is down }
      - { label: "find:*", reply: { findings: [] } }
    expect:
      result_includes: { findings: [], failedCalls: [{ call: "find:data-contracts" }] }
      failures: ["find:data-contracts"]

  - name: with no finder left there is no review
    workflow: security-auth-review
    answers: [{ label: "find:*", fail: the model is down }]
    expect: { error: nothing was reviewed }

  - name: a dismissed finding is not verified
    workflow: nightly-review
    answers:
      - { label: get review.dismissed, reply: [f1] }
      - { label: find the lines, reply: { found: [{ id: f1, anchor: {} }], remembered: [] } }
      - label: "find:*"
        reply: { findings: [{ file: sum.js, line: 1, severity: high, summary: it subtracts, evidence: a - b }] }
    expect:
      result_includes: { findings: [], dismissed: [{ id: f1 }] }

  - name: a release with no changes asks no model
    workflow: release-diff-review
    args: { base: HEAD }
    expect:
      result_includes: { findings: [] }
      calls: [git diff]
