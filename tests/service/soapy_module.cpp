// A SoapySDR driver that plays a cf32 file by the clock, in short reads.
//   fault=overflow|stall|error   one fault half-way through
//   like=airspy|hackrf|sdrplay   the rates, gains and settings of that driver
//   speed=N                      N times as many samples a second as it says
//   password=...                 refused, in words that repeat it
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

using Clock = std::chrono::steady_clock;
using SoapySDR::Kwargs, SoapySDR::Range;

class Player : public SoapySDR::Device {
    std::ifstream file;
    std::string fault, like, antenna = "A", bias = "false";
    std::map<std::string, double> gains;
    double speed, rate = 0, frequency = 0;
    long reads = 0, sent = 0;
    Clock::time_point began;

    // An Airspy that is given a rate that it lacks stays at its lowest, and reports the one given.
    double trueRate() const {
        const auto rates = listSampleRates(0, 0);
        return speed * (rates.empty() || std::count(rates.begin(), rates.end(), rate) ? rate : rates[0]);
    }

public:
    Player(Kwargs args)
        : file(args["file"], std::ios::binary), fault(args["fault"]), like(args["like"]),
          speed(args.count("speed") ? std::stod(args["speed"]) : 1) {
        if (args.count("password")) throw std::runtime_error("no login with " + SoapySDR::KwargsToString(args));
    }
    size_t getNumChannels(int) const override { return 1; }
    std::vector<double> listSampleRates(int, size_t) const override {
        if (like == "airspy") return {2.5e6, 10e6};
        if (like == "hackrf") return {1e6, 2e6, 3e6, 20e6};
        if (like == "sdrplay") return {62500, 125e3, 250e3, 500e3, 1e6, 2e6};
        return {};
    }
    void setSampleRate(int, size_t, double value) override { rate = value; }
    double getSampleRate(int, size_t) const override { return rate; }
    SoapySDR::RangeList getFrequencyRange(int, size_t) const override { return {Range(24e6, 1.8e9)}; }
    void setFrequency(int, size_t, double value, const Kwargs &) override { frequency = value; }
    double getFrequency(int, size_t) const override { return frequency; }
    std::vector<std::string> listGains(int, size_t) const override {
        if (like == "sdrplay") return {"IFGR", "RFGR"};
        return {"LNA"};
    }
    Range getGainRange(int, size_t, const std::string &name) const override {
        return name == "IFGR" ? Range(20, 59) : name == "RFGR" ? Range(0, 9) : Range(0, 40);
    }
    void setGain(int, size_t, const std::string &name, double value) override { gains[name] = std::round(value); }
    double getGain(int, size_t, const std::string &name) const override { return gains.count(name) ? gains.at(name) : 0; }
    void setAntenna(int, size_t, const std::string &name) override { antenna = name; }
    std::string getAntenna(int, size_t) const override { return antenna; }
    SoapySDR::ArgInfoList getSettingInfo() const override {
        SoapySDR::ArgInfo setting;
        setting.key = like == "hackrf" ? "bias_tx" : like == "sdrplay" ? "biasT_ctrl" : "biastee";
        setting.type = SoapySDR::ArgInfo::BOOL;
        return {setting};
    }
    // As an SDRplay, it takes the setting and does nothing.
    void writeSetting(const std::string &, const std::string &value) override {
        bias = value == "true" && like != "sdrplay" ? "true" : "false";
    }
    std::string readSetting(const std::string &) const override { return bias; }
    SoapySDR::Stream *setupStream(int, const std::string &, const std::vector<size_t> &, const Kwargs &) override {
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
        if (!sent) began = Clock::now();
        const int count = file.read(static_cast<char *>(buffers[0]), 8 * std::min<size_t>(most, 997)).gcount() / 8;
        std::this_thread::sleep_until(began + std::chrono::duration<double>((sent += count) / trueRate()));
        return count;
    }
};

static SoapySDR::Registry registry(
    "test", [](const Kwargs &args) { return SoapySDR::KwargsList{args}; },
    [](const Kwargs &args) -> SoapySDR::Device * { return new Player(args); }, SOAPY_SDR_ABI_VERSION);
