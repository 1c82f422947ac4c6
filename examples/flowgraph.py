"""A GNU Radio flowgraph that feeds emitterwatch. Run it with the Python that GNU Radio is installed for.

python3 examples/flowgraph.py --driver rtlsdr --rate 250e3 --freq 433.92e6
emitterwatch serve --model sensors.bundle --source zmq+tcp://127.0.0.1:5555
"""

import argparse

from gnuradio import blocks, gr, soapy, zeromq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--driver", default="rtlsdr", help="a SoapySDR driver")
parser.add_argument("--file", help="play this cf32 file instead")
parser.add_argument("--rate", type=float, default=250e3)
parser.add_argument("--freq", type=float, default=433.92e6)
parser.add_argument("--gain", type=float, default=40)
parser.add_argument("--bind", default="tcp://127.0.0.1:5555")
parser.add_argument("--push", action="store_true", help="a PUSH sink, which waits for socket=pull and loses nothing")
options = parser.parse_args()

graph = gr.top_block()
# Tags let emitterwatch count lost samples and follow retunes.
kind = zeromq.push_sink if options.push else zeromq.pub_sink
sink = kind(gr.sizeof_gr_complex, 1, options.bind, timeout=100, pass_tags=True)
if options.file:
    recording = blocks.file_source(gr.sizeof_gr_complex, options.file)
    graph.connect(recording, blocks.throttle(gr.sizeof_gr_complex, options.rate), sink)
else:
    radio = soapy.source(f"driver={options.driver}", "fc32", 1)
    radio.set_sample_rate(0, options.rate)
    radio.set_frequency(0, options.freq)
    radio.set_gain(0, options.gain)
    graph.connect(radio, sink)
graph.run()
