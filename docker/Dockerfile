# One file for all four images. From the repository's root: docker build -f docker/Dockerfile --target server .

FROM debian:13-slim AS server
ENV PATH=/opt/testrack/bin:$PATH TESTRACK_HOME=/var/lib/testrack LANG=C.UTF-8
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git openssh-client python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home testrack \
    && install -d -o testrack -m 700 /var/lib/testrack \
    && python3 -m venv /opt/testrack
COPY requirements.txt pyproject.toml README.md /src/
COPY testrack /src/testrack
RUN pip install --no-cache-dir --constraint /src/requirements.txt /src
USER testrack
ENTRYPOINT ["testrack"]
CMD ["server"]

# Add what your builds need, such as the Android NDK, in an image that starts from this one.
FROM server AS builder
USER root
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap cmake g++ glslc libgtest-dev libvulkan-dev make ninja-build \
    && rm -rf /var/lib/apt/lists/*
USER testrack
CMD ["builder"]

FROM server AS host
# setup is content with what a run by --direct needs, but a host offers its driver through adbd.
RUN testrack setup && testrack doctor | grep '^ok  *adbd '
CMD ["host"]

FROM host AS agent
USER root
RUN apt-get update \
    && apt-get install -y --no-install-recommends binutils gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o testrack /home/testrack/.android
USER testrack
CMD ["agent"]
