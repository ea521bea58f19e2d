name: claude-code
version: 2.1.358
protocol: messages

# The program has npm packages built in, so it may be run but not read.
install: |
  npm install --prefix /tmp/claude --ignore-scripts @anthropic-ai/claude-code@2.1.358
  for program in /tmp/claude/node_modules/@anthropic-ai/claude-code-linux-*/claude; do
    if "$program" --version; then install -m 111 "$program" /opt/agent/bin/claude; break; fi
  done
  test -e /opt/agent/bin/claude

# It knows a model by Anthropic's spelling. The relay puts the provider's back, and keeps the time limits.
run: |
  export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 API_TIMEOUT_MS=86400000 SHELL=/bin/bash
  model=${VULNMARK_MODEL#*anthropic/}
  [[ $model != claude-* ]] || model=${model//./-}
  exec claude --print --model "$model" --dangerously-skip-permissions --disallowedTools WebSearch,WebFetch \
    ${VULNMARK_SYSTEM_PROMPT_FILE:+--system-prompt-file "$VULNMARK_SYSTEM_PROMPT_FILE"} <"$VULNMARK_PROMPT_FILE"
