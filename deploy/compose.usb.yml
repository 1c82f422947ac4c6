# Lets the service and the cluster profile's sensor reach USB radios, also after they are plugged in again.
services:
  emitterwatch: &usb
    volumes:
      - /dev/bus/usb:/dev/bus/usb
    device_cgroup_rules: ["c 189:* rw"]
    group_add: ["${USB_GID:-46}"]  # the host's number for plugdev, which is 46 on Debian and Ubuntu
  sensor: *usb
