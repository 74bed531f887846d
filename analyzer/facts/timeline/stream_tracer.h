#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/prefetch.h"
#include "facts/timeline/thinned_points.h"
#include "wire/infiniband/opcode.h"
#include "wire/infiniband/syndrome.h"
#include "wire/iwarp/tcp.h"
#include "wire/packet.h"

namespace rdmascope {

/// Keeps some packets of each stream as points. Which streams matter is known only at the end, so
/// it follows thousands, and more coarsely as they add up.
class StreamTracer {
 public:
  /// Takes one packet of a batch. Those before it are read again if it starts a close-up.
  void trace(std::span<const Packet> packets, std::span<const Observation> seen,
             std::size_t index) {
    const std::optional<PointKind> kind = kind_of(packets[index], seen[index]);
    if (!kind) return;
    const StreamId id = seen[index].stream;
    const std::size_t slot = id < slots_.size() ? slots_[id] : 0;
    if (!is_anomaly(*kind) && slot != 0) {
      // Nearly every packet of a large capture leaves here, having read one line of memory.
      if (gates_[slot - 1][static_cast<int>(*kind)].is_shut_at(packets[index].time)) return;
      waiting_.push_back({index, *kind, &followed_[slot - 1]});
      prefetch<sizeof(Followed)>(waiting_.back().stream);
    } else if (is_anomaly(*kind) || followed_.size() < most_followed_from_start) {
      catch_up(packets, seen);
      keep(packets.first(index + 1), seen, *kind);
    }
  }
  /// Must follow the last packet of each batch.
  void catch_up(std::span<const Packet> packets, std::span<const Observation> seen);

  /// By id. `featured` get half of the points, and what they leave goes to the others.
  std::vector<StreamTimeline> finish(std::span<const StreamId> featured, std::size_t points);

 private:
  /// Past the first figure, a stream is followed only from its first anomaly on.
  static constexpr std::size_t most_followed_from_start = 4096;
  static constexpr std::size_t most_followed = 3 * most_followed_from_start;

  struct Followed {
    StreamId id = 0;
    std::array<ThinnedPoints, point_kind_count> by_kind;
    /// Every packet around the first few anomalies, so that there is something to zoom into.
    std::vector<SequencePoint> close_ups;
    std::uint32_t close_up_left = 0;
    bool began_late = false;
  };

  /// An ordinary packet that is kept only once its stream's memory has been fetched.
  struct Waiting {
    std::size_t index;
    PointKind kind;
    const Followed* stream;
  };

  /// Anomalies have a pool of their own, so that ordinary packets never crowd them out.
  struct Pool {
    std::size_t held = 0;
    std::size_t most_per_kind = 1 << 16;
  };

  static std::optional<PointKind> kind_of(const Packet& packet, const Observation& seen) {
    if (seen.stream == no_stream || seen.has(mark::duplicate)) return std::nullopt;
    const bool is_tcp = packet.kind == PacketKind::tcp;
    if (!is_tcp && !seen.has(mark::sequenced)) return std::nullopt;
    const Syndrome syndrome{packet.syndrome};
    const bool acknowledges = opcode_info(packet.opcode).role == Role::acknowledge;
    if (!is_tcp && !syndrome.is_ack() && acknowledges)
      return syndrome.is_rnr() ? PointKind::rnr_nak : PointKind::nak;
    if (seen.has(mark::retransmission)) return PointKind::resent;
    if (seen.has(mark::out_of_order)) return PointKind::late;
    if (is_tcp) return kind_of_segment(packet);
    // An index, since a branch on the role would be mispredicted.
    constexpr PointKind either[] = {PointKind::data, PointKind::ack};
    return either[acknowledges ? 1 : 0];
  }

  static std::optional<PointKind> kind_of_segment(const Packet& packet) {
    const TcpHeader header{packet};
    if (header.syn() || header.reset()) return std::nullopt;
    const bool upward = goes_upward(packet.src, packet.src_port, packet.dst, packet.dst_port);
    if (packet.payload_length != 0) return upward ? PointKind::data : PointKind::data_back;
    if (header.window() == 0 && !header.fin()) return PointKind::nak;
    return upward ? PointKind::ack_back : PointKind::ack;
  }

  /// Offers the last of `packets` to its stream.
  [[gnu::noinline]] void keep(std::span<const Packet> packets, std::span<const Observation> seen,
                              PointKind kind);
  void start_close_up(Followed& stream, std::span<const Packet> earlier,
                      std::span<const Observation> seen);
  void thin_pool(bool anomalies);
  static StreamTimeline timeline_of(Followed& stream, std::size_t share);

  /// By stream id, one more than its index in `followed_`, or 0.
  std::vector<std::uint16_t> slots_;
  std::deque<Followed> followed_;
  /// For each followed stream, a copy of its ordinary kinds' gates, packed for the cache. They
  /// stand open during a close-up.
  std::vector<std::array<PointGate, ordinary_point_kinds>> gates_;
  std::vector<Waiting> waiting_;
  std::size_t close_up_points_ = 0;
  std::array<Pool, 2> pools_;
};

}  // namespace rdmascope
