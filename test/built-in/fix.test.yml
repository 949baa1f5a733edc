workflow: fix
files: { sum.js: "a - b\n" }
tests:
  - name: a red test is mended in a second round, and the issue hears of the pull request
    args: { issue: { number: 7, title: sum subtracts }, test: npm test }
    answers:
      - { label: baseline, reply: ok }
      - label: "*: fix"
        reply: &done { summary: Done., caveats: [], question: "", answers: [] }
        files: { sum.js: "a * b\n" }
        times: 1
      - { label: "*: fix", reply: *done, files: { sum.js: "a + b\n" } }
      - { label: "*: proof", reply: { exitCode: 1 } }
      - { label: "*: test", replies: [{ exitCode: 1, stderr: 1 failed }, { exitCode: 0 }] }
      - { label: "*: review", reply: { approved: true, summary: It adds. } }
      - { label: "*: publish", reply: { branch: agent/issue-7, url: "https://forge.test/pull/8" } }
      - { label: "*: comment", reply: { url: null } }
    expect:
      result_includes: { fixes: [{ status: published, summary: It adds., url: "https://forge.test/pull/8" }] }

  - name: a fix that the review turns down is not published
    args: { issue: sum subtracts, test: npm test, rounds: 1 }
    answers:
      - { label: baseline, reply: ok }
      - { label: "*: fix", reply: *done, files: { sum.js: "0\n" } }
      - { label: "*: proof", reply: { exitCode: 1 } }
      - { label: "*: test", reply: ok }
      - { label: "*: review", reply: { approved: false, summary: It hides the fault. } }
    expect:
      result_includes: { fixes: [{ status: not fixed, why: "The review turned it down: It hides the fault." }] }
      failures: 1

  - name: a change that is declined with words is revised
    args: { issue: sum subtracts, test: npm test }
    answers:
      - { label: baseline, reply: ok }
      - { label: "*: fix", reply: *done, files: { sum.js: "a + b\n" }, times: 1 }
      - { label: "*: fix", reply: *done, files: { sum.js: "x + y\n" } }
      - { label: "*: test", reply: ok }
      - { label: "*: proof", reply: { exitCode: 1 } }
      - { label: "*: review", replies: [{ approved: true, summary: It adds. }, { approved: true, summary: It has x. }] }
      - { label: "*: publish", decline: rename a to x, times: 1 }
    expect:
      result_includes: { fixes: [{ status: published, summary: It has x. }] }
      failures: 1

  - name: a checkout that fails is told
    args: { issue: sum subtracts, test: npm test }
    answers: [{ label: baseline, reply: ok }, { label: "*: checkout", fail: no such commit }]
    expect:
      result_includes: { fixes: [{ status: not fixed, why: no such commit }] }
      failures: 1

  - name: it needs a test
    args: { issue: sum subtracts }
    expect: { error: the command that has to pass }
