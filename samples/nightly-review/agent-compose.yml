# Each night, review every file, and pay only where what its reviewer read has changed. Set `url` to your repository, or
# leave it to review this folder's.
#
#   agent-compose up
#   agent-compose scheduler trigger reviewer nightly
#   agent-compose workflow report RUN
#   agent-compose workflow dismiss RUN FINDING
name: nightly-review

budget: { per_day: 20 }

# With `result`, each finding is sent once, on the night that it is new.
# notify:
#   - { url: "${SLACK_URL}", format: slack, on: [result, failed, parked, missed] }

agents:
  reviewer:
    workspace: { provider: git, url: . }
    scheduler:
      workflow: nightly-review
      triggers:
        - { name: nightly, cron: "0 3 * * *", timezone: UTC }
      timeout: 2h
      retry: { max: 2, delay: 10m }
