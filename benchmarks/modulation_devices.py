"""The real transmitters that modulation recognition is measured on, in two halves, and their bursts at any rate."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from emitterwatch.models.modulation_results import Candidates, bursts_to_describe
from emitterwatch.signals.formats.files import open_file
from emitterwatch.signals.formats.names import Hints
from emitterwatch.signals.formats.recording import Recording
from emitterwatch.signals.frontend import WHOLE_BAND

# Fixed before any result was seen. The design half has the five that were known to fail, and alternate others.
HALVES = {
    "design": {
        "ook": "ism/Acurite-5n1 ism/Bresser ism/Hideki ism/TFA modulation/ook/ neighbourhood/esperanza/ "
        "neighbourhood/s3318p/ neighbourhood/schrader-tpms/ neighbourhood/wh5/ sl109h/sensor-140/",
        "fsk": "ism/Danfoss modulation/2fsk/ modulation/gfsk/ neighbourhood/current-cost/ neighbourhood/oil-3/",
        "ofdm": "modulation/ofdm/dot11a",
    },
    "held out": {
        "ook": "ism/Acurite-986 ism/Fineoffset ism/LaCrosse neighbourhood/acurite-606tx/ neighbourhood/rubicson/ "
        "neighbourhood/wh1080/ sl109h/sensor-134/ sl109h/sensor-188/ sl109h/sensor-197/ sl109h/sensor-201/",
        "fsk": "ism/Renault neighbourhood/efergy-e2/ neighbourhood/oil-1/ neighbourhood/oil-2/",
        "ofdm": "modulation/ofdm/dot11n",
    },
}
