#include <fcntl.h>
#include <fmt/format.h>
#include <net/if.h>
#include <pcap/pcap.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "capture/record_parser.h"
#include "capture/selection.h"
#include "capture/sniffer.h"

namespace rdmascope {
namespace {

using PcapHandle = std::unique_ptr<pcap_t, decltype(&pcap_close)>;

std::string device_names() {
  std::vector<std::string> names;
  char error[PCAP_ERRBUF_SIZE];
  if (pcap_if_t* devices = nullptr; pcap_findalldevs(&devices, error) == 0) {
    for (const pcap_if_t* device = devices; device != nullptr; device = device->next)
      names.push_back(printable(device->name));
    pcap_freealldevs(devices);
  }
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator{"/sys/class/infiniband", ignored}) {
    const std::string name = printable(entry.path().filename().string());
    if (std::find(names.begin(), names.end(), name) == names.end())
      names.insert(names.begin(), name);
  }
  return names.empty() ? "" : "; there are " + listed(names, 16);
}

/// Bits a second, or 0. A virtual device makes a figure up, so only hardware is believed.
std::uint64_t device_speed(const std::string& device) {
  const std::string folder = "/sys/class/net/" + device;
  std::int64_t megabits = 0;
  if (std::ifstream{folder + "/device/vendor"}) std::ifstream{folder + "/speed"} >> megabits;
  return std::max<std::int64_t>(megabits, 0) * 1'000'000;
}

class PcapSniffer final : public Sniffer {
 public:
  /// `handle` is active.
  PcapSniffer(PcapHandle handle, const SnifferOptions& options)
      : handle_{std::move(handle)}, device_{options.device}, on_rdma_{is_rdma_device(device_)} {
    pcap_t* pcap = handle_.get();
    const int channel = pcap_get_selectable_fd(pcap);
    if (char error[PCAP_ERRBUF_SIZE] = ""; pcap_setnonblock(pcap, 1, error) != 0) {
      // libpcap cannot do this for an RDMA device, which waits on its completion channel.
      on_rdma_ = true;
      if (fcntl(channel, F_SETFL, fcntl(channel, F_GETFL) | O_NONBLOCK) != 0)
        throw InputError{fmt::format("{}: {}", printable(device_), printable(error))};
    }
    fcntl(channel, F_SETFD, FD_CLOEXEC);
    // On "any", the second cooked header tells the interfaces apart. Other devices refuse it.
    if (pcap_datalink(pcap) == DLT_LINUX_SLL) std::ignore = pcap_set_datalink(pcap, DLT_LINUX_SLL2);
    if (!options.filter.empty()) install(options.filter);
    tick_ = pcap_get_tstamp_precision(pcap) == PCAP_TSTAMP_PRECISION_NANO ? 1 : microsecond;
  }

  CaptureInterface interface() const override {
    return {.name = printable(device_),
            .link_type = stored_link_type(pcap_datalink(handle_.get())),
            .snap_length = static_cast<std::uint32_t>(pcap_snapshot(handle_.get())),
            .time_resolution = tick_,
            .speed = device_speed(device_)};
  }

  std::string take(int most, const Receiver& receiver) override {
    receiver_ = &receiver;
    errno = 0;
    const int status = pcap_dispatch(
        handle_.get(), most,
        [](u_char* user, const pcap_pkthdr* header, const u_char* data) {
          const auto* self = reinterpret_cast<const PcapSniffer*>(user);
          (*self->receiver_)({.data = data,
                              .time = header->ts.tv_sec * second + header->ts.tv_usec * self->tick_,
                              .captured_length = header->caplen,
                              .wire_length = std::max(header->len, header->caplen)});
        },
        reinterpret_cast<u_char*>(this));
    // An RDMA device with nothing to give fails with EAGAIN.
    if (status != PCAP_ERROR || (on_rdma_ && errno == EAGAIN)) return {};
    const std::string cause = printable(pcap_geterr(handle_.get()));
    return cause.empty() ? "the device failed" : cause;
  }

  int descriptor() const override { return pcap_get_selectable_fd(handle_.get()); }

  std::optional<std::uint64_t> dropped() override {
    pcap_stat counts{};
    // An RDMA device always says that it dropped none.
    if (on_rdma_ || pcap_stats(handle_.get(), &counts) != 0) return std::nullopt;
    // libpcap's counts wrap at 32 bits.
    const std::uint32_t sum = counts.ps_drop + counts.ps_ifdrop;
    dropped_ += sum - std::exchange(last_sum_, sum);
    return dropped_;
  }

  bool link_is_up() const override {
    ifreq request{};
    device_.copy(request.ifr_name, sizeof request.ifr_name - 1);
    // "any" and RDMA devices have no such flags.
    return on_rdma_ || ioctl(descriptor(), SIOCGIFFLAGS, &request) != 0 ||
           (request.ifr_flags & IFF_RUNNING) != 0;
  }

 private:
  /// In the kernel, so that other traffic takes no room in its buffer.
  void install(const std::string& filter) {
    bpf_program program{};
    const bool installed =
        pcap_compile(handle_.get(), &program, filter.c_str(), 1, PCAP_NETMASK_UNKNOWN) == 0 &&
        pcap_setfilter(handle_.get(), &program) == 0;
    pcap_freecode(&program);
    if (!installed) refuse_filter(filter, pcap_geterr(handle_.get()));
  }

  PcapHandle handle_;
  std::string device_;
  bool on_rdma_;
  Nanos tick_ = 1;
  const Receiver* receiver_ = nullptr;
  std::uint32_t last_sum_ = 0;
  std::uint64_t dropped_ = 0;
};

std::string why_not_active(int status, pcap_t* handle, const std::string& device) {
  if (status == PCAP_ERROR_NO_SUCH_DEVICE) return "no such device" + device_names();
  if (status == PCAP_ERROR_PERM_DENIED || status == PCAP_ERROR_PROMISC_PERM_DENIED)
    return "capturing needs root or CAP_NET_RAW; or run: sudo tcpdump -i DEVICE -w - | rdmascope -";
  if (status == PCAP_ERROR_IFACE_NOT_UP) return "the device is down";
  std::string cause =
      printable(status == PCAP_ERROR ? pcap_geterr(handle) : pcap_statustostr(status));
  if (!is_rdma_device(device)) return cause;
  return cause +
         "; capturing on an RDMA device needs root, and a driver that can sniff (mlx4, mlx5)";
}

}  // namespace

bool is_rdma_device(const std::string& name) {
  std::error_code ignored;
  const std::string device = name.substr(0, name.find(':'));
  return !device.empty() && std::filesystem::exists("/sys/class/infiniband/" + device, ignored);
}

Nanos time_of_day() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds{1};
}

std::unique_ptr<Sniffer> open_sniffer(const SnifferOptions& options) {
  constexpr int kernel_buffer_bytes = 64 << 20;
  constexpr std::uint32_t whole_frames = 262'144;
  const auto refusal = [&](const std::string& cause) {
    return InputError{fmt::format("{}: {}", printable(options.device), cause)};
  };
  char error[PCAP_ERRBUF_SIZE] = "";
  PcapHandle handle{pcap_create(options.device.c_str(), error), pcap_close};
  if (!handle) throw refusal(printable(error));
  const std::uint32_t snap = options.snap_length == 0 ? whole_frames : options.snap_length;
  // These fail only on an active handle, or for a precision that the sniffer reads back.
  std::ignore = pcap_set_snaplen(handle.get(), static_cast<int>(std::min(snap, whole_frames)));
  std::ignore = pcap_set_promisc(handle.get(), 1);
  std::ignore = pcap_set_timeout(handle.get(), hand_over_time / millisecond);
  std::ignore = pcap_set_buffer_size(handle.get(), kernel_buffer_bytes);
  std::ignore = pcap_set_tstamp_precision(handle.get(), PCAP_TSTAMP_PRECISION_NANO);

  const int status = pcap_activate(handle.get());
  if (status >= 0) return std::make_unique<PcapSniffer>(std::move(handle), options);
  // A libpcap without RDMA support takes the name for a network interface's. One with it does not
  // say which step failed for want of what.
  if (if_nametoindex(options.device.c_str()) == 0) {
    if (auto sniffer = open_verbs_sniffer(options)) return sniffer;
  }
  throw refusal(why_not_active(status, handle.get(), options.device));
}

}  // namespace rdmascope
