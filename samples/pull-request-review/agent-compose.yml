# Each pull request gets a review with comments on its lines, and a status. After a push only what changed is paid for.
#
# Put REPOSITORY_URL and FORGE_TOKEN in .env. The daemon polls the forge, so it needs no open port.
name: pull-request-review

budget: { per_subject: 10, per_day: 50 }

agents:
  reviewer:
    workspace: { provider: git, url: "${REPOSITORY_URL}", token: "${FORGE_TOKEN}" }
    # Anybody can open a pull request, so its reviewer may push to no branch.
    publish: { branches: [] }
    scheduler:
      workflow: pull-request-review
      triggers:
        - name: pushed
          pull_requests: {}
