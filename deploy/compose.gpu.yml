# Needs the NVIDIA container toolkit.
services:
  emitterwatch: &gpu
    build: {target: cuda}
    environment:
      EMITTERWATCH_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
  worker: *gpu
