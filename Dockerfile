# The default guest image. It holds nothing of agent-compose: the daemon mounts that into each sandbox.
# Any base works that has Node 20 or newer with npm, and bash.
ARG BASE_IMAGE=node:22-bookworm-slim
FROM ${BASE_IMAGE}
USER root

RUN if ! command -v git >/dev/null; then \
      apt-get update \
      && apt-get install -y --no-install-recommends ca-certificates curl git procps ripgrep \
      && rm -rf /var/lib/apt/lists/*; \
    fi

# Provider programs to install, separated by commas or spaces. Empty or "none" installs none.
ARG PROVIDERS=codex
RUN set -e; for provider in $(echo "$PROVIDERS" | tr ',A-Z' ' a-z'); do \
      case "$provider" in \
        codex) npm install --global @openai/codex@0.177.3 ;; \
        none | mock) ;; \
        *) echo "unknown provider in PROVIDERS: $provider" >&2; exit 1 ;; \
      esac; \
    done; rm -rf /root/.npm

# `up` reads these to tell whether it has been asked for a different image.
ARG BASE_IMAGE
LABEL agent-compose.guest.BASE_IMAGE="$BASE_IMAGE" agent-compose.guest.PROVIDERS="$PROVIDERS"
WORKDIR /workspace
