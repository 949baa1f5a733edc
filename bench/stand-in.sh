#!/bin/sh
# Answers as `codex exec --json` does: at once, or after STAND_IN_SLEEP seconds. It notes each launch in STAND_IN_LOG.
read -r prompt
[ -z "$STAND_IN_LOG" ] || echo "$(date +%s%3N) $AGENT_COMPOSE_JOB_ID $prompt" >>"$STAND_IN_LOG"
[ -z "$STAND_IN_SLEEP" ] || sleep "$STAND_IN_SLEEP"
echo '{"type":"thread.started","thread_id":"t"}
{"type":"item.completed","item":{"type":"agent_message","text":"ok"}}
{"type":"turn.completed","usage":{"input_tokens":80,"cached_input_tokens":0,"output_tokens":20}}'
