#include "track/iwarp/iwarp_tracker.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <list>
#include <vector>

#include "track/iwarp/iwarp_connection.h"

namespace rdmascope {
namespace {

/// A connection that has shown no FPDU within this is dropped. It may be picked up again.
constexpr std::uint64_t longest_probation = 512 << 10;
/// After this much silence a connection leaves its state. It is as long as TCP's TIME-WAIT.
constexpr Tick iwarp_silence = 60;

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
      : shared_{output}, check_crcs_{check_crcs}, screen_{screen}, followed_{followed} {}

  Observation look_up(const Packet& packet) {
    shared_.frame = packet.frame;
    const auto found = entries_.find(TcpKey{packet});
    if (found != entries_.end()) {
      if (!found->second->connection.is_replaced_by(packet)) return feed(found->second, packet);
      retire(found->second, Why::ended);
    }
    return screen_.admits(packet) ? open(packet) : Observation{};
  }

  Observation open(const Packet& packet) {
    shared_.frame = packet.frame;
    if (queues_[busy].size() >= iwarp_connection_limit.value) {
      shared_.output.reached(iwarp_connection_limit, packet.moment());
      return {};
    }
    const auto entry =
        queues_[unproven].emplace(queues_[unproven].end(), shared_, packet, check_crcs_);
    followed_.add(entry->key.port_mix());
    entries_.emplace(entry->key, entry);
    return feed(entry, packet);
  }

  void advance_to(Tick now) {
    report_progress();
    now_ = now;
    for (const State state : {unproven, busy, closed}) {
      Queue& queue = queues_[state];
      while (!queue.empty() && now - queue.front().heard > iwarp_silence) {
        if (state == busy) {
          queue.front().connection.fall_asleep();
          move_to(asleep, queue.begin());
        } else {
          retire(queue.begin(), Why::ended);
        }
      }
    }
    trim(asleep);
  }

  void report_progress() {
    for (const State state : {busy, closed}) {
      Queue& queue = queues_[state];
      auto entry = queue.end();
      while (entry != queue.begin() && std::prev(entry)->heard == now_) --entry;
      for (; entry != queue.end(); ++entry) entry->connection.report_progress();
    }
  }

  void describe_open(EventSink& sink) const {
    for (const State state : {busy, asleep, closed}) {
      for (const Entry& entry : queues_[state]) entry.connection.summarize(sink, state != closed);
    }
  }

  void start_window() {
    for (Queue& queue : queues_) {
      for (Entry& entry : queue) entry.connection.start_window();
    }
  }

  void finish() {
    // In a fixed order, since a connection may still open a stream as it ends.
    std::vector<Queue::iterator> all;
    for (const auto& [key, entry] : entries_) all.push_back(entry);
    std::sort(all.begin(), all.end(), [](auto a, auto b) { return a->key < b->key; });
    for (const auto entry : all)
      retire(entry, entry->state == closed ? Why::ended : Why::end_of_input);
    shared_.log.close();
  }

  const IwarpLog& log() const { return shared_.log; }

 private:
  using Why = StreamClosed::Why;
  /// Only busy connections count against the cap. A closed one stays for its last segments.
  enum State : std::uint8_t { unproven, busy, asleep, closed, state_count };

  struct Entry {
    Entry(IwarpShared& shared, const Packet& first, bool check_crcs)
        : key{first}, connection{shared, first, check_crcs} {}

    TcpKey key;
    State state = unproven;
    Tick heard = -1;
    std::size_t memory = 0;
    std::uint64_t unproven_bytes = 0;
    IwarpConnection connection;
  };
  /// The longest silent first.
  using Queue = std::list<Entry>;

  Observation feed(Queue::iterator entry, const Packet& packet) {
    IwarpConnection& connection = entry->connection;
    const Observation seen = connection.on_segment(packet);
    if (memory_ - entry->memory + connection.memory() > total_reassembly_limit.value) {
      if (connection.is_iwarp()) shared_.output.reached(total_reassembly_limit, packet.moment());
      connection.flush();
    }
    memory_ += connection.memory() - entry->memory;
    entry->memory = connection.memory();
    if (!connection.is_iwarp()) {
      screen_.charge(packet.payload().size());
      entry->unproven_bytes += packet.payload_length;
      if (!connection.has_lead() || entry->unproven_bytes > longest_probation) {
        retire(entry, Why::ended);
        return seen;
      }
    }
    const State state = !connection.is_iwarp() ? unproven : connection.is_closed() ? closed : busy;
    if (state != entry->state || entry->heard != now_) {
      entry->heard = now_;
      move_to(state, entry);
      if (state != busy) trim(state);
    }
    return seen;
  }

  void move_to(State state, Queue::iterator entry) {
    queues_[state].splice(queues_[state].end(), queues_[entry->state], entry);
    entry->state = state;
  }

  /// Ends the longest silent of too many. Should one of them speak again, it is picked up as new.
  void trim(State state) {
    const std::size_t most = state == asleep ? iwarp_connection_limit.value : 8192;
    while (queues_[state].size() > most) retire(queues_[state].begin(), Why::ended);
  }

  void retire(Queue::iterator entry, Why why) {
    entry->connection.finish(why);
    memory_ -= entry->memory;
    followed_.remove(entry->key.port_mix());
    entries_.erase(entry->key);
    queues_[entry->state].erase(entry);
  }

  IwarpShared shared_;
  bool check_crcs_;
  TcpScreen& screen_;
  PortFilter& followed_;
  std::array<Queue, state_count> queues_;
  absl::flat_hash_map<TcpKey, Queue::iterator> entries_;
  std::size_t memory_ = 0;
  Tick now_ = 0;
};

IwarpTracker::IwarpTracker(TrackerOutput& output, bool check_crcs)
    : table_{std::make_unique<Table>(output, check_crcs, screen_, followed_)} {}
IwarpTracker::~IwarpTracker() = default;

Observation IwarpTracker::look_up(const Packet& packet) { return table_->look_up(packet); }

Observation IwarpTracker::open(const Packet& packet) { return table_->open(packet); }

void IwarpTracker::advance_to(Tick now) { table_->advance_to(now); }
void IwarpTracker::report_progress() { table_->report_progress(); }
void IwarpTracker::describe_open(EventSink& sink) const { table_->describe_open(sink); }
void IwarpTracker::start_window() { table_->start_window(); }
void IwarpTracker::finish() { table_->finish(); }
const IwarpLog& IwarpTracker::log() const { return table_->log(); }

}  // namespace rdmascope
