#!/bin/sh
# Answers as `codex exec --json` does: at once, or after STAND_IN_SLEEP seconds. It notes each launch in STAND_IN_LOG.
read -r prompt
[ -z "$STAND_IN_LOG" ] || echo "$(date +%s%3N) $AGENT_COMPOSE_JOB_ID $prompt" >>"$STAND_IN_LOG"
# With STAND_IN_REPLIES it asks the model once, and notes there that it got a reply. An image need not have curl.
[ -z "$STAND_IN_REPLIES" ] || bash -c 'address=${OPENAI_BASE_URL#http://}; host=${address%%/*}
  exec 3<>"/dev/tcp/${host/://}"
  printf "POST /%s/chat/completions HTTP/1.0\r\nauthorization: Bearer %s\r\ncontent-length: ${#0}\r\n\r\n%s" \
    "${address#*/}" "$OPENAI_API_KEY" "$0" >&3
  ! grep -q prompt_tokens <&3 || echo >>"$STAND_IN_REPLIES"' '{"model": "soak"}'
[ -z "$STAND_IN_SLEEP" ] || sleep "$STAND_IN_SLEEP"
echo '{"type":"thread.started","thread_id":"t"}
{"type":"item.completed","item":{"type":"agent_message","text":"ok"}}
{"type":"turn.completed","usage":{"input_tokens":80,"cached_input_tokens":0,"output_tokens":20}}'
