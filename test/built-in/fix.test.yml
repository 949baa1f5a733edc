workflow: fix
files: { sum.js: "a - b\n" }
tests:
  - name: a red test is mended in a second round, and the issue hears of the pull request
    args: { issue: { number: 7, title: sum subtracts }, test: npm test }
    answers:
      - { label: "*: fix", reply: Tried., files: { sum.js: "a * b\n" }, times: 1 }
      - { label: "*: fix", reply: Done., files: { sum.js: "a + b\n" } }
      - { label: "*: test", replies: [{ exitCode: 1, stderr: 1 failed }, { exitCode: 0 }] }
      - { label: "*: review", reply: { approved: true, summary: It adds. } }
      - { label: "*: publish", reply: { branch: agent/issue-7, url: "https://forge.test/pull/8" } }
      - { label: "*: comment", reply: { url: null } }
    expect:
      result_includes: { fixes: [{ status: published, summary: It adds., url: "https://forge.test/pull/8" }] }

  - name: a fix that the review turns down is not published
    args: { issue: sum subtracts, test: npm test, rounds: 1 }
    answers:
      - { label: "*: fix", reply: Done., files: { sum.js: "0\n" } }
      - { label: "*: test", reply: ok }
      - { label: "*: review", reply: { approved: false, summary: It hides the fault. } }
    expect:
      result_includes: { fixes: [{ status: not fixed, why: "The review turned it down: It hides the fault." }] }
      failures: 1

  - name: a checkout that fails is told
    args: { issue: sum subtracts, test: npm test }
    answers: [{ label: "*: checkout", fail: no such commit }]
    expect:
      result_includes: { fixes: [{ status: not fixed, why: no such commit }] }
      failures: 1

  - name: it needs a test
    args: { issue: sum subtracts }
    expect: { error: the command that has to pass }
