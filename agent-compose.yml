# The short form: the payload of an invoke becomes the workflow's args.
name: incident-investigation

agents:
  incident_workflow:
    provider: codex
    system_prompt: You investigate production incidents. Keep what you observed apart from what you infer.
    scheduler:
      sandbox_policy: sticky
      workflow:
        file: samples/dynamic-workflow/workflows/incident-investigation.js
        concurrency: 4
