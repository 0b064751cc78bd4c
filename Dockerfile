# The Hive simulator image; docs/hive.md lists the build arguments.
# Hive uses Docker's classic builder, which builds every stage and knows no `RUN --mount`.

ARG rust_image=rust:1-bookworm
ARG runtime_image=debian:bookworm-slim
ARG image=ghcr.io/ethereum/execution-specs/hive/consume-wirex
ARG tag=latest
ARG fixtures=""
# With `fixtures`, an image that is needed anyway takes the place of `image`, which is not pulled.
ARG instead_of_image=${fixtures:+${runtime_image}}

FROM ${instead_of_image:-${image}:${tag:-latest}} AS fixture-image
# Makes the folder if it is missing, also in an image without a shell.
WORKDIR /fixtures
# A later stage can copy a folder, but not the variable in which the image names its release.
WORKDIR /release/${EEST_FIXTURES_RELEASE}

FROM ${rust_image} AS build
WORKDIR /wirex
# The dependencies get a layer of their own, which a change to the source leaves in place.
COPY Cargo.toml Cargo.lock ./
RUN mkdir src && touch src/lib.rs && cargo build --release --locked --lib \
    && cargo clean --release --locked --package wirex
COPY build.rs ./
COPY fixtures fixtures
COPY src src
RUN cargo build --release --locked --bin wirex && mv target/release/wirex /usr/local/bin/

# Downloads happen here, where there are CA certificates.
FROM build AS prepare
WORKDIR /staged
# A pattern may match nothing only beside a name that exists.
COPY simulators/ethereum/eels/consume-wirex/prepare.sh \
    simulators/ethereum/eels/consume-wirex/fixtures.tar.gz* fixtures.tar.gz* ./
COPY --from=fixture-image /release release
ARG image
ARG tag
ARG fixtures
ARG branch=""
ARG wirex_options=""
# Accepted for existing jobs. WireX never matches exceptions.
ARG disable_strict_exception_matching=""
RUN sh prepare.sh /prepared

FROM ${runtime_image}
COPY --from=build /usr/local/bin/wirex /usr/local/bin/
# Only one of these two has fixtures.
COPY --from=fixture-image /fixtures /fixtures
COPY --from=prepare /prepared/fixtures /fixtures
RUN wirex cache --input /fixtures
COPY --from=prepare /prepared/settings /etc/wirex
COPY simulators/ethereum/eels/consume-wirex/entrypoint.sh /etc/wirex/
WORKDIR /var/lib/wirex
ENTRYPOINT ["/bin/sh", "/etc/wirex/entrypoint.sh"]
