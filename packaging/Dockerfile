# From the top of the checkout: docker build -f packaging/Dockerfile -t ochre .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --root /installed --path .

FROM debian:bookworm-slim
RUN useradd --system --uid 999 --user-group --home-dir /data ochre \
    && install -d -o ochre -g ochre -m 750 /data
COPY --from=build /installed/bin/ochre-server /usr/local/bin/
USER 999:999
WORKDIR /data
VOLUME /data
EXPOSE 6379
ENTRYPOINT ["ochre-server"]
