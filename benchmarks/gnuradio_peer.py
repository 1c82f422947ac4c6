"""GNU Radio's burst tagger on a ZeroMQ stream. Run with GNU Radio's own Python: ADDRESS SAMPLES. Prints seconds."""

import sys
import time

from gnuradio import blocks, gr, zeromq

graph = gr.top_block()
source = zeromq.pull_source(gr.sizeof_gr_complex, 1, sys.argv[1], 100, False)
head, tagger = blocks.head(gr.sizeof_gr_complex, int(sys.argv[2])), blocks.burst_tagger(gr.sizeof_gr_complex)
trigger = (blocks.complex_to_mag_squared(), blocks.moving_average_ff(32, 1 / 32), blocks.threshold_ff(0.003, 0.006))
graph.connect(source, head, tagger, blocks.null_sink(gr.sizeof_gr_complex))
graph.connect(head, *trigger, blocks.float_to_short(), (tagger, 1))
started = time.perf_counter()
graph.run()
print(time.perf_counter() - started)
