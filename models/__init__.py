"""Windows to decisions: networks, the rejector, bundles and engines."""

import os

# ONNX Runtime reports to Microsoft unless this is set before it loads. Whatever loads it, in any process and through
# torch's exporter too, has imported this package first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
