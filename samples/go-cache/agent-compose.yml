# Changes a Go project with no network. Set-up fills Go's caches in the home once, and each job builds from them.
#
#   agent-compose up
#   agent-compose scheduler invoke fixer --payload '{"task": "Greet in French when LANG starts with fr."}'
name: go-cache

agents:
  fixer:
    image: golang:1.25
    network: none
    workspace:
      provider: file
      path: app
      setup: go mod download && go build ./...
      setup_network: open
    scheduler:
      workflow: workflows/change.js
