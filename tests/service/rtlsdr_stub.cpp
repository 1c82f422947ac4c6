// Stands in for librtlsdr: one dongle that plays the cu8 file named by STUB_DONGLE_FILE by the clock, then goes quiet.
// It prints the settings that reach it to standard error.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

static std::atomic<uint32_t> rate;
static uint32_t frequency;
static int ppm;
static std::atomic<bool> cancelled;

#define ACCEPT(name) int rtlsdr_##name() { return 0; }
#define PRINT(name) int rtlsdr_set_##name(void *, int value) { return fprintf(stderr, "dongle " #name " %d\n", value) < 0; }

extern "C" {
ACCEPT(close) ACCEPT(reset_buffer) ACCEPT(get_index_by_serial) ACCEPT(set_agc_mode)
PRINT(bias_tee) PRINT(direct_sampling) PRINT(offset_tuning)
ACCEPT(set_testmode) ACCEPT(set_tuner_bandwidth) ACCEPT(set_tuner_gain) ACCEPT(get_tuner_gain)
ACCEPT(set_tuner_gain_mode) ACCEPT(set_tuner_if_gain) ACCEPT(set_xtal_freq)
int rtlsdr_get_device_count() { return 1; }
int rtlsdr_get_tuner_type() { return 5; }
const char *rtlsdr_get_device_name() { return "stub"; }
int rtlsdr_get_device_usb_strings(uint32_t, char *maker, char *product, char *serial) {
    for (char *text : {maker, product, serial}) strcpy(text, "1");
    return 0;
}
int rtlsdr_open(void **device, uint32_t) { *device = &rate; return 0; }
int rtlsdr_get_tuner_gains(void *, int *gains) {
    if (gains) gains[0] = 0, gains[1] = 496;
    return 2;
}
int rtlsdr_set_sample_rate(void *, uint32_t value) { rate = value; return 0; }
uint32_t rtlsdr_get_sample_rate() { return rate; }
int rtlsdr_set_center_freq(void *, uint32_t value) { frequency = value; return 0; }
uint32_t rtlsdr_get_center_freq() { return frequency; }
int rtlsdr_set_freq_correction(void *, int value) { return fprintf(stderr, "dongle ppm %d\n", ppm = value) < 0; }
int rtlsdr_get_freq_correction() { return ppm; }
int rtlsdr_cancel_async() { cancelled = true; return 0; }
int rtlsdr_read_async(void *, void (*deliver)(uint8_t *, uint32_t, void *), void *context, uint32_t, uint32_t size) {
    std::vector<uint8_t> buffer(size ? size : 262144);
    FILE *file = fopen(getenv("STUB_DONGLE_FILE"), "rb");
    fprintf(stderr, "dongle buffer %zu\n", buffer.size());
    auto due = std::chrono::steady_clock::now();
    for (cancelled = false; !cancelled;) {
        std::this_thread::sleep_until(due += std::chrono::nanoseconds(buffer.size() * 500'000'000 / rate));
        if (size_t count = fread(buffer.data(), 1, buffer.size(), file)) deliver(buffer.data(), count, context);
    }
    return fclose(file);
}
}
