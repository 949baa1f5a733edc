# An agent with a contract. A payload that does not fit is refused, and a reply that does not fit is sent back for repair.
#
#   agent-compose up
#   agent-compose scheduler trigger classifier classify --payload '{"text": "I was charged twice"}'
name: schema-agent

agents:
  classifier:
    input_schema:
      type: object
      properties:
        text: { type: string, minLength: 1 }
      required: [text]
    output_schema: { provider: file, path: ticket.schema.json }
    scheduler:
      triggers:
        - name: classify
          event: { topic: ticket.opened }
          prompt: Classify this support ticket.
