# An issue that gets the label "agent" is fixed, tested and reviewed. Once you approve the diff, it is a draft pull request.
#
# Put REPOSITORY_URL, FORGE_TOKEN and WEBHOOK_SECRET in .env. Have the forge send its issue events to
# /api/webhooks/webhook.forge on the daemon's TCP listener.
#
#   agent-compose up
#   agent-compose workflow questions
#   agent-compose workflow approve RUN
name: fix-issues

budget: { per_run: 10, per_day: 50 }

webhooks:
  forge: { signature_secret: "${WEBHOOK_SECRET}" }

agents:
  fixer:
    workspace:
      provider: git
      url: ${REPOSITORY_URL}
      token: ${FORGE_TOKEN}
      setup: if [ -f package-lock.json ]; then npm ci; fi
    publish: { branches: "agent/*", approval: required }
    scheduler:
      concurrency_policy: queue
      workflow: { file: fix, args: { test: npm test } }
      triggers:
        - name: github
          event: webhook.forge.issues
          when: { action: labeled, label.name: agent }
        - name: gitea
          event: webhook.forge.issues
          when: { action: label_updated, issue.labels.name: agent }
