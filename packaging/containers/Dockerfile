# An image with Paddock, for devcontainer.json and job.yaml. Add your agent and your project's tools.
FROM debian:12-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git \
 && rm -rf /var/lib/apt/lists/*

# The folder that holds the files of a Paddock release.
ARG RELEASE
RUN curl -fsSL -o /tmp/install.sh "${RELEASE:?set the build argument RELEASE}/install.sh" \
 && PADDOCK_RELEASE_URL="$RELEASE" PADDOCK_INSTALL_DIR=/usr/local/bin sh /tmp/install.sh \
 && rm /tmp/install.sh

RUN useradd --create-home --uid 1000 --shell /bin/bash agent
USER agent
RUN mkdir -p /home/agent/project /home/agent/.local/state
WORKDIR /home/agent/project
