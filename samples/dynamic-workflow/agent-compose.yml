# The long form: an image of its own, and a scheduler script that starts the workflow through the SDK.
name: dynamic-workflow

agents:
  incident_workflow:
    provider: codex
    image: agent-compose-sample/dynamic-workflow:latest
    build: .
    system_prompt: You investigate production incidents. Keep what you observed apart from what you infer.
    scheduler:
      sandbox_policy: sticky
      script: |
        function main(payload) {
          // In a variable, the payload needs no quoting and cannot become part of the command.
          const done = scheduler.shell("node /opt/dynamic-workflow/run-workflow.mjs", {
            env: { PAYLOAD: JSON.stringify(payload ?? {}) },
          });
          if (!done.success) throw new Error(done.stderr.trim());
          const output = JSON.parse(done.stdout);
          scheduler.log(output.hypothesisCount + " hypotheses, " + output.followUpCount + " follow-ups");
          return output;
        }
