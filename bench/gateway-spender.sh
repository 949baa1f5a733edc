#!/bin/sh
# Stands in for Codex, and asks the model until it is refused. It is a shell script, so that 64 start at once.
[ "$1" = debug ] && exit 1
cat >/dev/null
while curl -sf -o /dev/null -H "authorization: Bearer $OPENAI_API_KEY" -H "x-answer: slow" \
  -d '{"model": "dear", "stream": true}' "$OPENAI_BASE_URL/chat/completions"; do :; done
exit 1
