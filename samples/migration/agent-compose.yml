# In each repository, changes many files, each in a worktree of its own, and opens one pull request with all that pass the tests together.
# The built-in fix then follows it: it answers comments, and repairs a failed check or a conflict.
#
# Put REPOSITORY_URL and FORGE_TOKEN in .env, and list further repositories below. Try it on one with --repo, and then on all.
#
#   agent-compose up
#   agent-compose scheduler invoke migrator --repo app --payload '{"task": "Replace require with import.", "files": "src/*.js"}'
#   agent-compose pulls
name: migration

budget: { per_run: 50 }

agents:
  migrator:
    workspace:
      provider: git
      repositories:
        - ${REPOSITORY_URL}
      token: ${FORGE_TOKEN}
      setup: if [ -f package-lock.json ]; then npm ci; fi
    publish: { approval: first }
    scheduler:
      workflow: { file: workflows/migrate.js, args: { test: npm test } }
      triggers:
        - name: follow
          pull_requests: { own: true }
          workflow: { file: fix, args: { test: npm test } }
