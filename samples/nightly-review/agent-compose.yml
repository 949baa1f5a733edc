# Each night, review what a repository gained in the last day. Set `url` to yours, or leave it to review this folder's.
#
#   agent-compose up
#   agent-compose scheduler trigger reviewer nightly
#   agent-compose cp RUN:review.md .
name: nightly-review

agents:
  reviewer:
    system_prompt: You review commits. Report only faults that you can point to in the diff.
    workspace: { provider: git, url: . }
    scheduler:
      workflow: { file: workflows/review.js, args: { since: 24 hours ago } }
      triggers:
        - { name: nightly, cron: "0 3 * * *", timezone: UTC }
      timeout: 2h
      retry: { max: 2, delay: 10m }
      on_failure: review.failed
