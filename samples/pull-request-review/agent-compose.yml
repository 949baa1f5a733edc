# Each pull request gets one comment with a review, which is updated on every push.
#
# Put REPOSITORY_URL, FORGE_TOKEN and WEBHOOK_SECRET in .env. Have the forge send its pull request events to
# /api/webhooks/webhook.forge on the daemon's TCP listener.
name: pull-request-review

budget: { per_run: 2, per_day: 20 }

webhooks:
  forge: { signature_secret: "${WEBHOOK_SECRET}" }

agents:
  reviewer:
    workspace: { provider: git, url: "${REPOSITORY_URL}", token: "${FORGE_TOKEN}" }
    # Anybody can open a pull request, so its reviewer may push to no branch.
    publish: { branches: [], max_publications: 1 }
    scheduler:
      concurrency_policy: queue
      workflow: workflows/review.js
      triggers:
        - name: pushed
          event: webhook.forge.pull_request
          when: { action: [opened, reopened, synchronize, synchronized] }
          checkout: pull_request.head.sha
