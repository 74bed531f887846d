#include "capture/live.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pcap/pcap.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "capture/input_limits.h"
#include "capture/record_parser.h"
#include "capture/selection.h"
#include "capture/stop.h"

namespace rdmascope {
namespace {

Nanos steady_now() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds{1};
}

std::string device_names() {
  char error[PCAP_ERRBUF_SIZE];
  pcap_if_t* devices = nullptr;
  if (pcap_findalldevs(&devices, error) != 0) return "";
  std::vector<std::string> names;
  for (const pcap_if_t* device = devices; device != nullptr; device = device->next) {
    names.push_back(printable(device->name));
  }
  pcap_freealldevs(devices);
  return names.empty() ? "" : "; there are " + listed(names, 16);
}

bool is_rdma_device(const std::string& name) {
  std::error_code ignored;
  // libpcap takes "mlx5_0:2" for a device's second port.
  const std::string device = name.substr(0, name.find(':'));
  return !device.empty() && std::filesystem::exists("/sys/class/infiniband/" + device, ignored);
}

/// Bits a second, or 0. A virtual device makes a figure up, so only hardware is believed.
std::uint64_t device_speed(const std::string& device) {
  const std::string folder = "/sys/class/net/" + device;
  std::int64_t megabits = 0;
  if (std::ifstream{folder + "/device/vendor"}) std::ifstream{folder + "/speed"} >> megabits;
  return std::max<std::int64_t>(megabits, 0) * 1'000'000;
}

class LiveSource final : public FrameSource {
 public:
  LiveSource(const LiveOptions& live, const std::string& filter)
      : live_{live}, wanted_{live.count.value_or(UINT64_MAX)} {
    activate();
    if (!filter.empty()) install(filter);
    const int dlt = pcap_datalink(handle_.get());
    const bool nanoseconds = pcap_get_tstamp_precision(handle_.get()) == PCAP_TSTAMP_PRECISION_NANO;
    info_.format = "live";
    info_.interfaces.push_back(
        {.name = printable(live.device),
         .link_type = stored_link_type(dlt),
         .snap_length = static_cast<std::uint32_t>(pcap_snapshot(handle_.get())),
         .time_resolution = nanoseconds ? 1 : microsecond,
         .speed = device_speed(live.device)});
    start_ = steady_now();
  }

  bool next(FrameBatch& batch) override {
    batch_ = &batch;
    batch.frames.clear();
    used_ = 0;
    while (!ended_ && batch.frames.empty()) {
      if (!stopped_at_ && must_stop()) {
        // The kernel holds the latest frames back for up to `hand_over_time`.
        std::this_thread::sleep_for(std::chrono::nanoseconds{3 * hand_over_time});
        stopped_at_ = steady_now();
      }
      dispatch();
      const bool drained =
          stopped_at_ && (batch.frames.empty() || steady_now() - *stopped_at_ > second);
      if (number_ >= wanted_ || drained || !info_.problems.empty()) {
        finish();
      } else if (batch.frames.empty()) {
        wait_for_input(pcap_get_selectable_fd(handle_.get()), hand_over_time);
      }
    }
    // Storage may have moved while it grew.
    const std::uint8_t* data = batch.storage.data();
    for (Frame& frame : batch.frames) {
      frame.data = data;
      data += frame.captured_length;
    }
    return !batch.frames.empty();
  }

  const CaptureInfo& info() const override { return info_; }

  std::optional<double> progress() const override {
    if (!live_.count && !live_.duration) return std::nullopt;
    const double by_count =
        static_cast<double>(number_) / static_cast<double>(std::max<std::uint64_t>(wanted_, 1));
    const Nanos duration = std::max<Nanos>(live_.duration.value_or(latest_time), 1);
    return std::min(1.0,
                    std::max(by_count, to_seconds(steady_now() - start_) / to_seconds(duration)));
  }

 private:
  static constexpr Nanos hand_over_time = 20 * millisecond;

  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError{fmt::format("{}: {}", printable(live_.device), cause)};
  }

  void activate() {
    constexpr int kernel_buffer_bytes = 64 << 20;
    constexpr std::uint32_t whole_frames = 262'144;
    char error[PCAP_ERRBUF_SIZE] = "";
    handle_.reset(pcap_create(live_.device.c_str(), error));
    if (!handle_) fail(printable(error));
    pcap_t* handle = handle_.get();
    const std::uint32_t snap = live_.snap_length == 0 ? whole_frames : live_.snap_length;
    pcap_set_snaplen(handle, static_cast<int>(std::min(snap, whole_frames)));
    pcap_set_promisc(handle, 1);
    pcap_set_timeout(handle, hand_over_time / millisecond);
    pcap_set_buffer_size(handle, kernel_buffer_bytes);
    pcap_set_tstamp_precision(handle, PCAP_TSTAMP_PRECISION_NANO);

    const int status = pcap_activate(handle);
    if (status == PCAP_ERROR_NO_SUCH_DEVICE && is_rdma_device(live_.device)) {
      fail(
          "this is an RDMA device, and this libpcap was built without RDMA support, as Debian's "
          "is; use ibdump, a mirror port, or a libpcap built with --enable-rdma");
    }
    if (status == PCAP_ERROR && is_rdma_device(live_.device)) {
      fail(printable(pcap_geterr(handle)) +
           "; capturing on an RDMA device needs root, and a driver that can sniff (mlx4, mlx5)");
    }
    if (status == PCAP_ERROR_NO_SUCH_DEVICE) fail("no such device" + device_names());
    if (status == PCAP_ERROR_PERM_DENIED || status == PCAP_ERROR_PROMISC_PERM_DENIED) {
      fail(
          "capturing needs root or CAP_NET_RAW; or run: sudo tcpdump -i DEVICE -w - | rdmascope -");
    }
    if (status == PCAP_ERROR_IFACE_NOT_UP) fail("the device is down");
    if (status < 0)
      fail(printable(status == PCAP_ERROR ? pcap_geterr(handle) : pcap_statustostr(status)));
    if (pcap_setnonblock(handle, 1, error) != 0) {
      // libpcap cannot do this for an RDMA device, which waits on its completion channel.
      const int channel = pcap_get_selectable_fd(handle);
      if (fcntl(channel, F_SETFL, fcntl(channel, F_GETFL) | O_NONBLOCK) != 0)
        fail(printable(error));
    }
    // On "any", the second cooked header tells the interfaces apart. Other devices refuse it.
    if (pcap_datalink(handle) == DLT_LINUX_SLL) pcap_set_datalink(handle, DLT_LINUX_SLL2);
  }

  /// In the kernel, so that other traffic takes no room in its buffer.
  void install(const std::string& filter) {
    bpf_program program{};
    const bool installed =
        pcap_compile(handle_.get(), &program, filter.c_str(), 1, PCAP_NETMASK_UNKNOWN) == 0 &&
        pcap_setfilter(handle_.get(), &program) == 0;
    pcap_freecode(&program);
    if (!installed) refuse_filter(filter, pcap_geterr(handle_.get()));
  }

  bool must_stop() const {
    return stop_requested() || (live_.duration && steady_now() - start_ >= *live_.duration);
  }

  void dispatch() {
    const auto most = static_cast<int>(std::min<std::uint64_t>(wanted_ - number_, 512));
    if (most == 0) return;
    errno = 0;
    const int status = pcap_dispatch(
        handle_.get(), most,
        [](u_char* self, const pcap_pkthdr* header, const u_char* data) {
          reinterpret_cast<LiveSource*>(self)->add(*header, data);
        },
        reinterpret_cast<u_char*>(this));
    // An RDMA device with nothing to give fails with EAGAIN.
    if (status != PCAP_ERROR || errno == EAGAIN) return;
    info_.problems.push_back(
        {ReadProblem::Kind::damaged,
         fmt::format("capturing failed after {} ({})", counted(number_, "frame"),
                     printable(pcap_geterr(handle_.get()))),
         number_});
  }

  void add(const pcap_pkthdr& header, const std::uint8_t* data) {
    std::vector<std::uint8_t>& storage = batch_->storage;
    if (storage.size() < used_ + header.caplen) storage.resize(used_ + header.caplen + batch_bytes);
    std::copy_n(data, header.caplen, storage.data() + used_);
    used_ += header.caplen;
    const CaptureInterface& interface = info_.interfaces[0];
    batch_->frames.push_back(
        {.time = header.ts.tv_sec * second + header.ts.tv_usec * interface.time_resolution,
         .captured_length = header.caplen,
         .wire_length = std::max(header.len, header.caplen),
         .number = ++number_,
         .link_type = interface.link_type});
  }

  void finish() {
    ended_ = true;
    info_.interrupted = stop_requested();
    pcap_stat counts{};
    // An RDMA device always says that it dropped none.
    if (!is_rdma_device(live_.device) && pcap_stats(handle_.get(), &counts) == 0) {
      info_.interfaces[0].dropped = std::uint64_t{counts.ps_drop} + counts.ps_ifdrop;
    }
  }

  LiveOptions live_;
  std::uint64_t wanted_;
  std::unique_ptr<pcap_t, decltype(&pcap_close)> handle_{nullptr, pcap_close};
  CaptureInfo info_;
  FrameBatch* batch_ = nullptr;
  std::size_t used_ = 0;
  FrameNumber number_ = 0;
  Nanos start_ = 0;
  std::optional<Nanos> stopped_at_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<FrameSource> open_live(const LiveOptions& live, const ReadOptions& options) {
  return select_frames(std::make_unique<LiveSource>(live, options.filter),
                       {.from = options.from, .until = options.until});
}

}  // namespace rdmascope
