// A SoapySDR driver that plays a cf32 file in short reads, with one fault half-way through.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <cmath>
#include <fstream>
#include <thread>

class Player : public SoapySDR::Device {
    std::ifstream file;
    std::string fault, antenna = "A";
    double rate = 0, frequency = 0, gain = 0;
    long reads = 0;

public:
    Player(SoapySDR::Kwargs args) : file(args["file"], std::ios::binary), fault(args["fault"]) {}
    size_t getNumChannels(int) const override { return 1; }
    void setSampleRate(int, size_t, double value) override { rate = value; }
    double getSampleRate(int, size_t) const override { return rate; }
    void setFrequency(int, size_t, double value, const SoapySDR::Kwargs &) override { frequency = value; }
    double getFrequency(int, size_t) const override { return frequency; }
    void setGain(int, size_t, double value) override { gain = std::round(value); }
    double getGain(int, size_t) const override { return gain; }
    void setAntenna(int, size_t, const std::string &name) override { antenna = name; }
    std::string getAntenna(int, size_t) const override { return antenna; }
    SoapySDR::Stream *setupStream(int, const std::string &, const std::vector<size_t> &, const SoapySDR::Kwargs &) override {
        return reinterpret_cast<SoapySDR::Stream *>(this);
    }
    int readStream(SoapySDR::Stream *, void *const *buffers, size_t most, int &, long long &, long timeoutUs) override {
        const long starting = 3, halfway = starting + 68;
        if (++reads == halfway && fault == "overflow") return SOAPY_SDR_OVERFLOW;
        if (reads >= halfway && fault == "error") return SOAPY_SDR_STREAM_ERROR;
        if (reads < starting || !file || (reads >= halfway && fault == "stall")) {
            std::this_thread::sleep_for(std::chrono::microseconds(timeoutUs));
            return SOAPY_SDR_TIMEOUT;
        }
        return file.read(static_cast<char *>(buffers[0]), 8 * std::min<size_t>(most, 997)).gcount() / 8;
    }
};

static SoapySDR::Registry registry(
    "test", [](const SoapySDR::Kwargs &args) { return SoapySDR::KwargsList{args}; },
    [](const SoapySDR::Kwargs &args) -> SoapySDR::Device * { return new Player(args); }, SOAPY_SDR_ABI_VERSION);
