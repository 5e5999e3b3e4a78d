# Adds weft to a PyTorch image. From the top of the checkout or the tarball:
#   docker build -f packaging/Dockerfile --build-arg BASE=IMAGE -t pytorch-weft .
# The image must be based on Debian or Ubuntu, and have cuda.h and AWS's libfabric in
# /opt/amazon/efa. CONFIGURE_FLAGS can name other places.
ARG BASE

FROM ${BASE} AS build
ARG CONFIGURE_FLAGS=--with-libfabric=/opt/amazon/efa
RUN apt-get update && apt-get install --yes --no-install-recommends \
        autoconf automake gcc libc6-dev libevent-dev libhwloc-dev libjson-c-dev make
COPY . /src
WORKDIR /build
RUN /src/autogen.sh && /src/configure --prefix=/opt/weft --enable-static-command \
        ${CONFIGURE_FLAGS} && \
    make -j "$(nproc)" install

FROM ${BASE}
RUN apt-get update && apt-get install --yes --no-install-recommends libhwloc15 && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/weft /opt/weft
RUN echo /opt/weft/lib >/etc/ld.so.conf.d/weft.conf && ldconfig && /opt/weft/bin/weft --version
# The image may name another plugin's tuner, which would displace weft's.
ENV PATH=/opt/weft/bin:${PATH} \
    NCCL_NET_PLUGIN=weft NCCL_NET=weft NCCL_TUNER_PLUGIN=libnccl-net-weft.so
