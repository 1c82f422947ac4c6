"""Other servers with the same model: python benchmarks/peers.py fastapi|litserve|mosec BUNDLE PORT."""

import sys
from pathlib import Path

import numpy as np
from msgspec import json

from emitterwatch.models.bundle import Bundle
from emitterwatch.models.classifier import Classifier
from emitterwatch.signals.tuner import Band


def load():
    """A function from request bodies to answers, which spares the peers our parsing, checks and metrics."""
    classifier = Classifier(Bundle.load(Path(BUNDLE)))

    def answer(bodies):
        rows = np.frombuffer(b"".join(bodies), np.complex64).reshape(len(bodies), -1)
        records = classifier.decide(classifier.windowing.precut(rows, Band())[0]).decisions
        return [json.encode({"decisions": [record]}) for record in records]

    return answer


PEER, BUNDLE, PORT = sys.argv[1:4]

if PEER == "fastapi":
    import uvicorn
    from fastapi import FastAPI, Request, Response

    app, answer = FastAPI(), load()

    @app.post("/classify")
    async def classify(request: Request):
        return Response(answer([await request.body()])[0], media_type="application/json")

    uvicorn.run(app, host="127.0.0.1", port=int(PORT), log_level="warning", access_log=False)

elif PEER == "litserve":
    import litserve
    from fastapi import Response

    class Api(litserve.LitAPI):
        def setup(self, device):
            self.answer = load()

        def decode_request(self, request):
            return bytes.fromhex(request["iq"])  # it takes only JSON or forms

        def predict(self, bodies):
            return self.answer(bodies)

        def encode_response(self, text):
            return Response(text, media_type="application/json")

    if __name__ == "__main__":
        api = Api(max_batch_size=64, batch_timeout=0.001, api_path="/classify")
        server = litserve.LitServer(api, accelerator="cpu")
        server.run(host="127.0.0.1", port=int(PORT), log_level="warning", generate_client_file=False)

elif PEER == "mosec":
    import os

    import mosec

    class Worker(mosec.Worker):
        def __init__(self):
            super().__init__()
            self.answer = load()

        def deserialize(self, data):
            return data

        def serialize(self, data):
            return data

        def forward(self, bodies):
            return self.answer(bodies)

    if __name__ == "__main__":
        os.environ.update(MOSEC_ADDRESS="127.0.0.1", MOSEC_PORT=PORT, MOSEC_LOG_LEVEL="error")
        server = mosec.Server()
        server.append_worker(Worker, max_batch_size=64, max_wait_time=1, route="/classify")
        server.run()
