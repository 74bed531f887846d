// Captures on an RDMA device: a raw packet QP, with a flow rule that copies all traffic to it.
#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "capture/sniffer.h"

#if __has_include(<infiniband/verbs.h>)
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <vector>

#include "capture/selection.h"

namespace rdmascope {
namespace {

/// The calls that the header does not define inline.
struct VerbsLibrary {
  /// Null if it cannot be loaded. It is never unloaded, since its providers cannot be.
  static const VerbsLibrary* load() {
    static const VerbsLibrary library;
    return library.whole ? &library : nullptr;
  }

  /// Converts to the type of whichever member it initialises.
  struct Symbol {
    void* address;
    template <typename Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
  };
  Symbol find(const char* name) {
    void* address = handle != nullptr ? dlsym(handle, name) : nullptr;
    whole = whole && address != nullptr;
    return {address};
  }

  void* handle = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL);
  bool whole = true;
  decltype(&ibv_get_device_list) get_device_list = find("ibv_get_device_list");
  decltype(&ibv_free_device_list) free_device_list = find("ibv_free_device_list");
  decltype(&ibv_open_device) open_device = find("ibv_open_device");
  decltype(&ibv_close_device) close_device = find("ibv_close_device");
  int (*query_port)(ibv_context*, std::uint8_t, ibv_port_attr*) = find("ibv_query_port");
  decltype(&ibv_alloc_pd) alloc_pd = find("ibv_alloc_pd");
  decltype(&ibv_dealloc_pd) dealloc_pd = find("ibv_dealloc_pd");
  decltype(&ibv_create_comp_channel) create_channel = find("ibv_create_comp_channel");
  decltype(&ibv_destroy_comp_channel) destroy_channel = find("ibv_destroy_comp_channel");
  decltype(&ibv_create_cq) create_cq = find("ibv_create_cq");
  decltype(&ibv_destroy_cq) destroy_cq = find("ibv_destroy_cq");
  decltype(&ibv_get_cq_event) get_cq_event = find("ibv_get_cq_event");
  decltype(&ibv_ack_cq_events) ack_cq_events = find("ibv_ack_cq_events");
  decltype(&ibv_create_qp) create_qp = find("ibv_create_qp");
  decltype(&ibv_modify_qp) modify_qp = find("ibv_modify_qp");
  decltype(&ibv_destroy_qp) destroy_qp = find("ibv_destroy_qp");
  ibv_mr* (*reg_mr)(ibv_pd*, void*, std::size_t, int) = find("ibv_reg_mr");
  decltype(&ibv_dereg_mr) dereg_mr = find("ibv_dereg_mr");
};

template <typename T>
using VerbsObject = std::unique_ptr<T, int (*)(T*)>;

class VerbsSniffer final : public Sniffer {
 public:
  VerbsSniffer(const VerbsLibrary& verbs, ibv_device* device, std::uint8_t port,
               const SnifferOptions& options)
      : verbs_{verbs},
        name_{printable(options.device)},
        port_{port},
        snap_length_{options.snap_length == 0 ? slot_size
                                              : std::min(options.snap_length, slot_size)} {
    keep(context_, verbs_.open_device(device), "opening it");
    ibv_port_attr attributes{};
    if (verbs_.query_port(context_.get(), port_, &attributes) != 0)
      throw InputError{fmt::format("{}: the device has no port {}", name_, port_)};
    link_type_ = attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? LinkType::ethernet
                                                                  : LinkType::infiniband;
    if (!options.filter.empty()) passes_ = compile_filter(options.filter, link_type_);
    keep(domain_, verbs_.alloc_pd(context_.get()), "allocating a protection domain");
    keep(channel_, verbs_.create_channel(context_.get()), "creating a completion channel");
    fcntl(channel_->fd, F_SETFL, fcntl(channel_->fd, F_GETFL) | O_NONBLOCK);
    register_slots();
    create_queues();
    for (std::uint64_t slot = 0; slot < slots_; ++slot) check(post(slot), "posting a buffer");
    ibv_flow_attr rule{};
    rule.type = IBV_FLOW_ATTR_SNIFFER;
    rule.size = sizeof rule;
    rule.port = port_;
    keep(flow_, ibv_create_flow(qp_.get(), &rule), "creating a sniffer flow");
  }

  CaptureInterface interface() const override {
    // A frame is stamped when it is fetched, so finer digits would mean nothing.
    return {.name = name_,
            .link_type = link_type_,
            .snap_length = snap_length_,
            .time_resolution = microsecond};
  }

  std::string take(int most, const Receiver& receiver) override {
    ibv_cq* notified = nullptr;
    void* unused = nullptr;
    if (verbs_.get_cq_event(channel_.get(), &notified, &unused) == 0) {
      verbs_.ack_cq_events(notified, 1);
      // Asking before the poll leaves no moment at which a frame could come unannounced.
      if (ibv_req_notify_cq(cq_.get(), 0) != 0) return "the completion queue failed";
    }
    std::array<ibv_wc, 64> completions;
    while (most > 0) {
      const int count =
          ibv_poll_cq(cq_.get(), std::min<int>(most, completions.size()), completions.data());
      if (count <= 0) return count == 0 ? "" : "the completion queue failed";
      most -= count;
      for (int i = 0; i < count; ++i) {
        const ibv_wc& done = completions[i];
        // Any error puts the QP out of service.
        if (done.status != IBV_WC_SUCCESS || done.wr_id >= slots_)
          return fmt::format("a receive ended with status {}", static_cast<int>(done.status));
        const Frame frame{.data = &buffers_[done.wr_id * slot_size],
                          .time = time_of_day() / microsecond * microsecond,
                          .captured_length = std::min(done.byte_len, snap_length_),
                          .wire_length = done.byte_len};
        if (!passes_ || passes_(frame)) receiver(frame);
        if (post(done.wr_id) != 0) return "a buffer could not be posted";
      }
    }
    return {};
  }

  int descriptor() const override { return channel_->fd; }
  /// The adapter discards what finds no buffer, and does not tell this QP.
  std::optional<std::uint64_t> dropped() override { return std::nullopt; }

  bool link_is_up() const override {
    ibv_port_attr attributes{};
    return verbs_.query_port(context_.get(), port_, &attributes) == 0 &&
           attributes.state != IBV_PORT_DOWN;
  }

 private:
  /// Room for a jumbo frame.
  static constexpr std::uint32_t slot_size = 10'240;
  static constexpr std::uint32_t most_slots = 4096;
  static constexpr std::uint32_t least_slots = 64;

  [[noreturn]] void fail(int error, std::string_view step) const {
    std::string_view advice =
        "This device cannot sniff; as of Linux 6.12 only mlx4 and mlx5 can. Mirror its switch port "
        "to another interface, and capture there";
    if (error == EPERM || error == EACCES) {
      advice = "Capturing needs root, or CAP_NET_RAW and the right to open /dev/infiniband/uverbs*";
    } else if (error == ENOMEM) {
      advice = "Raise the limit on locked memory (ulimit -l, LimitMEMLOCK=) to 64 MB";
    } else if (error == ENOENT || error == ENODEV) {
      advice = "Load the ib_uverbs module; a container also needs /dev/infiniband";
    }
    throw InputError{
        fmt::format("{}: {} failed ({}). {}", name_, step, std::strerror(error), advice)};
  }

  template <typename T>
  void keep(VerbsObject<T>& owner, T* made, std::string_view step) const {
    if (made == nullptr) fail(errno, step);
    owner.reset(made);
  }
  void check(int error, std::string_view step) const {
    if (error != 0) fail(error, step);
  }

  /// Takes as many as the limit on locked memory allows.
  void register_slots() {
    for (;; slots_ /= 2) {
      buffers_ = std::vector<std::uint8_t>(std::size_t{slots_} * slot_size);
      ibv_mr* region =
          verbs_.reg_mr(domain_.get(), buffers_.data(), buffers_.size(), IBV_ACCESS_LOCAL_WRITE);
      if (region != nullptr || slots_ == least_slots)
        return keep(region_, region, "registering memory");
    }
  }

  void create_queues() {
    keep(cq_,
         verbs_.create_cq(context_.get(), static_cast<int>(slots_), nullptr, channel_.get(), 0),
         "creating a completion queue");
    check(ibv_req_notify_cq(cq_.get(), 0), "arming the completion queue");
    ibv_qp_init_attr shape{};
    shape.send_cq = shape.recv_cq = cq_.get();
    shape.cap.max_recv_wr = slots_;
    shape.cap.max_recv_sge = 1;
    shape.qp_type = IBV_QPT_RAW_PACKET;
    keep(qp_, verbs_.create_qp(domain_.get(), &shape), "creating a raw packet QP");
    ibv_qp_attr state{};
    state.qp_state = IBV_QPS_INIT;
    state.port_num = port_;
    check(verbs_.modify_qp(qp_.get(), &state, IBV_QP_STATE | IBV_QP_PORT), "starting the QP");
    state.qp_state = IBV_QPS_RTR;
    check(verbs_.modify_qp(qp_.get(), &state, IBV_QP_STATE), "starting the QP");
  }

  int post(std::uint64_t slot) {
    ibv_sge piece{reinterpret_cast<std::uintptr_t>(&buffers_[slot * slot_size]), slot_size,
                  region_->lkey};
    ibv_recv_wr request{slot, nullptr, &piece, 1};
    ibv_recv_wr* refused = nullptr;
    return ibv_post_recv(qp_.get(), &request, &refused);
  }

  const VerbsLibrary& verbs_;
  std::string name_;
  std::uint8_t port_;
  std::uint32_t snap_length_;
  LinkType link_type_ = LinkType::ethernet;
  std::function<bool(const Frame&)> passes_;
  std::uint32_t slots_ = most_slots;
  // Each needs those before it for as long as it exists.
  std::vector<std::uint8_t> buffers_;
  VerbsObject<ibv_context> context_{nullptr, verbs_.close_device};
  VerbsObject<ibv_pd> domain_{nullptr, verbs_.dealloc_pd};
  VerbsObject<ibv_comp_channel> channel_{nullptr, verbs_.destroy_channel};
  VerbsObject<ibv_mr> region_{nullptr, verbs_.dereg_mr};
  VerbsObject<ibv_cq> cq_{nullptr, verbs_.destroy_cq};
  VerbsObject<ibv_qp> qp_{nullptr, verbs_.destroy_qp};
  VerbsObject<ibv_flow> flow_{nullptr, ibv_destroy_flow};
};

std::uint8_t port_named_in(const std::string& device) {
  const std::size_t colon = device.find(':');
  if (colon == std::string::npos) return 1;
  std::uint8_t port = 0;
  const char* end = device.data() + device.size();
  if (std::from_chars(device.data() + colon + 1, end, port).ptr != end || port == 0)
    throw InputError{printable(device) + ": a port is a number from 1, as in mlx5_0:2"};
  return port;
}

}  // namespace

std::unique_ptr<Sniffer> open_verbs_sniffer(const SnifferOptions& options) {
  const VerbsLibrary* verbs = VerbsLibrary::load();
  if (verbs != nullptr) {
    int count = 0;
    const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> devices{
        verbs->get_device_list(&count), verbs->free_device_list};
    const std::string name = options.device.substr(0, options.device.find(':'));
    for (int i = 0; devices && i < count; ++i) {
      if (ibv_device* device = devices.get()[i]; name == device->name)
        return std::make_unique<VerbsSniffer>(*verbs, device, port_named_in(options.device),
                                              options);
    }
  }
  if (!is_rdma_device(options.device)) return nullptr;
  throw InputError{fmt::format(
      "{}: this is an RDMA device, but {}", printable(options.device),
      verbs == nullptr
          ? "libibverbs.so.1 cannot be loaded. Install it (libibverbs1 and ibverbs-providers, or "
            "libibverbs); a statically linked rdmascope needs a pipe from ibdump instead"
          : "libibverbs does not list it. Install its provider (ibverbs-providers) and load the "
            "ib_uverbs module; a container also needs /dev/infiniband")};
}

}  // namespace rdmascope

#else

namespace rdmascope {

std::unique_ptr<Sniffer> open_verbs_sniffer(const SnifferOptions& options) {
  if (!is_rdma_device(options.device)) return nullptr;
  throw InputError{fmt::format(
      "{}: this is an RDMA device, which libpcap could not open, and this rdmascope was built "
      "without the header of libibverbs. Use ibdump or a mirror port, or build with libibverbs-dev",
      printable(options.device))};
}

}  // namespace rdmascope

#endif
