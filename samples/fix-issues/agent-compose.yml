# An issue that gets the label "agent" is fixed, tested and reviewed. Once you approve the diff, it is a draft pull request.
# From then on each comment of a member is answered, and a failed check or a conflict is repaired, until it is merged.
#
# Put REPOSITORY_URL and FORGE_TOKEN in .env. The daemon polls the forge, so it needs no open port.
#
#   agent-compose up
#   agent-compose scheduler ls
#   agent-compose workflow questions
#   agent-compose workflow approve RUN
name: fix-issues

budget: { per_subject: 20, per_day: 50 }

agents:
  fixer:
    workspace:
      provider: git
      url: ${REPOSITORY_URL}
      token: ${FORGE_TOKEN}
      setup: if [ -f package-lock.json ]; then npm ci; fi
    publish: { branches: "agent/*", approval: first }
    scheduler:
      workflow: { file: fix, args: { test: npm test } }
      triggers:
        - name: labelled
          issues: { label: agent }
