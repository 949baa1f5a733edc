interface:
  display_name: agent-compose
  short_description: Workflows of many coding agents
  brand_color: "#0b62d6"
  default_prompt: Use $agent-compose to sweep this repository for bugs.
policy:
  allow_implicit_invocation: true
dependencies:
  tools:
    - type: mcp
      value: agent-compose
      description: Starts, reads and steers runs
