# yaml-language-server: $schema=.agent-compose/compose.schema.json
name: starter

agents:
  assistant:
    # mock needs no key and calls no model. For real answers name codex, claude, gemini or another provider,
    # and put its key in .env.
    provider: mock
    system_prompt: Be brief and concrete.
    scheduler:
      workflow:
        file: workflows/hello.js
        args:
          topic: a todo list that works offline
      # triggers:
      #   - cron: "0 7 * * 1-5"
