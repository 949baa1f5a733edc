FROM agent-compose-guest:latest
COPY run-workflow.mjs /opt/dynamic-workflow/
COPY workflows/ /opt/dynamic-workflow/workflows/
