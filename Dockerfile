# The default guest image. It holds nothing of agent-compose: the daemon mounts that into each sandbox.
# Any base works that has Node 20 or newer with npm, and bash.
ARG BASE_IMAGE=node:22-bookworm-slim
FROM ${BASE_IMAGE}
USER root

RUN if ! command -v git >/dev/null; then \
      apt-get update \
      && apt-get install -y --no-install-recommends ca-certificates curl git git-lfs procps ripgrep \
      && rm -rf /var/lib/apt/lists/*; \
    fi

# Provider programs to install, separated by commas or spaces. Empty or "none" installs none.
ARG PROVIDERS=codex
RUN set -e; for provider in $(echo "$PROVIDERS" | tr ',A-Z' ' a-z'); do \
      case "$provider" in \
        codex) npm install --global @openai/codex@0.177.3 ;; \
        claude) npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code@2.1.358 ;; \
        gemini) npm install --global @google/gemini-cli@0.72.0 ;; \
        opencode) npm install --global --allow-scripts=opencode-ai opencode-ai@1.19.5 ;; \
        copilot) npm install --global @github/copilot@1.0.102 ;; \
        pi) npm install --global @mariozechner/pi-coding-agent@0.73.1 ;; \
        cursor | antigravity) echo "$provider is not on npm: install it in an image built on this one" >&2; exit 1 ;; \
        none | mock) ;; \
        *) echo "unknown provider in PROVIDERS: $provider" >&2; exit 1 ;; \
      esac; \
    done; rm -rf /root/.npm

# `up` reads these to tell whether it has been asked for a different image.
ARG BASE_IMAGE
LABEL agent-compose.guest.BASE_IMAGE="$BASE_IMAGE" agent-compose.guest.PROVIDERS="$PROVIDERS"
WORKDIR /workspace
