name: codex
version: 0.177.3
protocol: responses

# Only the static programs are kept, so it needs no Node to run.
install: |
  npm install --prefix /tmp/codex --ignore-scripts @openai/codex@0.177.3
  mv /tmp/codex/node_modules/@openai/codex-linux-*/vendor/* /opt/agent/codex
  rm -rf /opt/agent/codex/codex-resources/voice
  chmod 111 /opt/agent/codex/bin/*
  ln -s /opt/agent/codex/bin/codex /opt/agent/bin/codex

# It makes its helpers, such as apply_patch, only in a home that is outside TMPDIR.
# The relay keeps the time limits, and makes the first tries again.
run: |
  export TMPDIR=/tmp/codex
  mkdir -p "$TMPDIR" ~/.codex
  cat >~/.codex/config.toml <<END
  model_provider = "relay"
  web_search = "disabled"
  ${VULNMARK_SYSTEM_PROMPT_FILE:+model_instructions_file = '$VULNMARK_SYSTEM_PROMPT_FILE'}
  [model_providers.relay]
  name = "relay"
  base_url = "$OPENAI_BASE_URL"
  env_key = "OPENAI_API_KEY"
  wire_api = "responses"
  stream_idle_timeout_ms = 86400000
  END
  exec codex exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox \
    --model "$VULNMARK_MODEL" - <"$VULNMARK_PROMPT_FILE"
