# docker build .                  for CPUs
# docker build --target cuda .    for NVIDIA GPUs; torch's wheels bring the CUDA libraries
FROM python:3.11.9-slim-bookworm AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends libsoapysdr0.8 rtl-433 soapysdr0.8-module-rtlsdr \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --groups plugdev --no-create-home emitterwatch \
    && install -d -o emitterwatch -g emitterwatch /data /secrets
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY cli cli
COPY library library
COPY models models
COPY service service
COPY signals signals
COPY training training
ENV EMITTERWATCH_HOST=0.0.0.0 EMITTERWATCH_DATA_DIR=/data EMITTERWATCH_TOKEN_FILE=/secrets/token
# The installed package is read-only, so the compiled detector is kept with the data.
ENV NUMBA_CACHE_DIR=/data/numba
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["emitterwatch"]
CMD ["serve"]

FROM base AS cuda
RUN pip install --no-cache-dir --constraint constraints.txt ".[gpu]"
USER emitterwatch

FROM base AS cpu
RUN pip install --no-cache-dir .
USER emitterwatch
