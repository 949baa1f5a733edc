# Makes several changes to a Python project at once. Each has a container and a database of its own.
#
#   agent-compose up
#   agent-compose scheduler invoke fixer --payload '{"tasks": ["Refuse an order with a negative price."]}'
name: python-postgres

agents:
  fixer:
    image: python:3.13
    network: none
    workspace:
      provider: file
      path: app
      setup: python -m venv .venv && .venv/bin/pip install -e .
      setup_network: open
    env:
      PATH: /workspace/.venv/bin:/usr/local/bin:/usr/bin:/bin
      DATABASE_URL: postgres://postgres:test@db/postgres
    services:
      db:
        image: postgres:17
        environment: { POSTGRES_PASSWORD: test }
        healthcheck: { test: [CMD, pg_isready, -h, localhost] }
        tmpfs: /var/lib/postgresql/data
    scheduler:
      workflow: workflows/changes.js
