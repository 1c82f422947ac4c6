# Lets the service reach USB radios, also after they are plugged in again.
services:
  emitterwatch:
    volumes:
      - /dev/bus/usb:/dev/bus/usb
    device_cgroup_rules: ["c 189:* rw"]
