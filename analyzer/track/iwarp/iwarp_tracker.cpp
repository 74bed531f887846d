#include "track/iwarp/iwarp_tracker.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <vector>

#include "track/iwarp/iwarp_connection.h"

namespace rdmascope {
namespace {

/// A connection that has shown no FPDU within this is dropped. It may be picked up again.
constexpr std::uint64_t longest_probation = 512 << 10;
constexpr std::size_t first_sweep = 1024;
/// A sweep spares connections that were heard this recently.
constexpr FrameNumber frames_of_grace = 512;

/// The same for both directions. The interface and VLAN are left out, since a tap or a bond may
/// show each direction on another.
struct TcpKey {
  Address low;
  Address high;
  std::uint64_t ports_and_vni;

  explicit TcpKey(const Packet& packet) {
    const bool forward = packet.src_port != packet.dst_port ? packet.src_port < packet.dst_port
                                                            : packet.src < packet.dst;
    low = forward ? packet.src : packet.dst;
    high = forward ? packet.dst : packet.src;
    const auto [low_port, high_port] = std::minmax(packet.src_port, packet.dst_port);
    ports_and_vni = std::uint64_t{packet.vni} << 32 | std::uint64_t{low_port} << 16 | high_port;
  }

  std::uint16_t port_mix() const { return ports_and_vni ^ ports_and_vni >> 16; }
  auto operator<=>(const TcpKey&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const TcpKey& key) {
    return Hash::combine(std::move(hash), key.low.low(), key.high.low(), key.ports_and_vni);
  }
};

}  // namespace

class IwarpTracker::Table {
 public:
  Table(TrackerOutput& output, bool check_crcs, TcpScreen& screen, PortFilter& followed)
      : books_{output}, check_crcs_{check_crcs}, screen_{screen}, followed_{followed} {}

  Observation look_up(const Packet& packet) {
    books_.frame = packet.frame;
    const auto found = entries_.find(TcpKey{packet});
    if (found != entries_.end()) {
      if (!found->second.connection->is_replaced_by(packet)) return feed(found, packet);
      retire(found);
    }
    return screen_.admits(packet) ? open(packet) : Observation{};
  }

  Observation open(const Packet& packet) {
    books_.frame = packet.frame;
    if (entries_.size() >= first_sweep && packet.frame >= next_sweep_) sweep(packet.frame);
    if (entries_.size() + facts_.connections.size() >= iwarp_connection_limit.value) {
      books_.output.reached(iwarp_connection_limit, packet.moment());
      return {};
    }
    const TcpKey key{packet};
    followed_.add(key.port_mix());
    Entry entry{std::make_unique<IwarpConnection>(books_, packet, check_crcs_)};
    return feed(entries_.emplace(key, std::move(entry)).first, packet);
  }

  void finish() {
    retire_if([](const IwarpConnection&) { return true; });
    books_.log.close();
    const auto first_stream = [](const IwarpConnectionFacts& connection) {
      return std::min(connection.sides[0].stream, connection.sides[1].stream);
    };
    std::sort(facts_.connections.begin(), facts_.connections.end(),
              [&](const auto& a, const auto& b) { return first_stream(a) < first_stream(b); });
  }

  const IwarpFacts& facts() const { return facts_; }

  const IwarpLog& log() const { return books_.log; }

 private:
  struct Entry {
    std::unique_ptr<IwarpConnection> connection;
    std::size_t memory = 0;
    std::uint64_t unproven_bytes = 0;
  };
  using Entries = absl::flat_hash_map<TcpKey, Entry>;

  Observation feed(Entries::iterator found, const Packet& packet) {
    Entry& entry = found->second;
    IwarpConnection& connection = *entry.connection;
    const Observation seen = connection.on_segment(packet);
    if (memory_ - entry.memory + connection.memory() > total_reassembly_limit.value) {
      if (connection.is_iwarp()) books_.output.reached(total_reassembly_limit, packet.moment());
      connection.flush();
    }
    memory_ += connection.memory() - entry.memory;
    entry.memory = connection.memory();
    if (!connection.is_iwarp()) {
      screen_.charge(packet.payload().size());
      entry.unproven_bytes += packet.payload_length;
      if (!connection.has_lead() || entry.unproven_bytes > longest_probation) retire(found);
    }
    return seen;
  }

  void retire(Entries::iterator found) {
    IwarpConnectionFacts facts = found->second.connection->finish();
    if (facts.sides[0].stream != no_stream) facts_.connections.push_back(std::move(facts));
    memory_ -= found->second.memory;
    followed_.remove(found->first.port_mix());
    entries_.erase(found);
  }

  /// In a fixed order, since a connection may still open a stream as it ends.
  template <typename Test>
  void retire_if(Test is_over) {
    std::vector<TcpKey> keys;
    for (const auto& [key, entry] : entries_) {
      if (is_over(*entry.connection)) keys.push_back(key);
    }
    std::sort(keys.begin(), keys.end());
    for (const TcpKey& key : keys) retire(entries_.find(key));
  }

  void sweep(FrameNumber now) {
    retire_if([&](const IwarpConnection& connection) {
      return (connection.is_closed() || !connection.is_iwarp()) &&
             now - connection.last_frame() > frames_of_grace;
    });
    // A frame for each entry keeps the cost of sweeping in proportion.
    next_sweep_ = std::uint64_t{now} + entries_.size();
  }

  IwarpBooks books_;
  bool check_crcs_;
  TcpScreen& screen_;
  PortFilter& followed_;
  Entries entries_;
  std::size_t memory_ = 0;
  std::uint64_t next_sweep_ = 0;
  IwarpFacts facts_;
};

IwarpTracker::IwarpTracker(TrackerOutput& output, bool check_crcs)
    : table_{std::make_unique<Table>(output, check_crcs, screen_, followed_)} {}
IwarpTracker::~IwarpTracker() = default;

Observation IwarpTracker::look_up(const Packet& packet) { return table_->look_up(packet); }

Observation IwarpTracker::open(const Packet& packet) { return table_->open(packet); }

void IwarpTracker::finish() { table_->finish(); }
IwarpFacts IwarpTracker::describe() const { return table_->facts(); }
const IwarpLog& IwarpTracker::log() const { return table_->log(); }

}  // namespace rdmascope
