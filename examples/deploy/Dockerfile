# From the archive that scripts/package makes:
#   docker build -f examples/deploy/Dockerfile -t codecell target/dist
# The image's glibc must be as new as that of the machine that built the archive.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS unpacked
# Name the archive if the folder has several.
ARG ARCHIVE=codecell-*.tar.gz
ADD ${ARCHIVE} /unpacked/
RUN mv -T /unpacked/codecell-* /opt/codecell

FROM ${BASE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates chromium curl fonts-liberation tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 10001 codecell
# Add here what your MCP servers need, such as Node.js or Python.
COPY --from=unpacked /opt/codecell /opt/codecell
ENV PATH=/opt/codecell/bin:$PATH CODECELL_CONFIG=/etc/codecell/config.json
USER codecell
WORKDIR /home/codecell
EXPOSE 7327
HEALTHCHECK --interval=5s CMD ["curl", "-fsS", "http://127.0.0.1:7327/healthz"]
# tini reaps what Chromium leaves behind, and passes SIGTERM to codecell alone.
ENTRYPOINT ["tini", "--", "codecell"]
CMD ["serve", "--listen", "0.0.0.0:7327"]
