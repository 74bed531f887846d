#pragma once

#include <cstdint>
#include <vector>

#include "base/arena.h"
#include "base/prefetch.h"
#include "capture/capture_info.h"
#include "model/fabric/fabric_facts.h"
#include "model/fabric/fabric_options.h"
#include "model/transport_facts.h"
#include "track/congestion/congestion_tracker.h"
#include "track/ledger.h"
#include "track/link/lldp_tracker.h"
#include "track/link/pause_tracker.h"
#include "track/traffic/class_table.h"

namespace rdmascope {

/// Congestion, pauses and traffic classes.
class FabricTracker {
 public:
  FabricTracker(Ledger& ledger, const FabricOptions& options);

  /// The capture's interfaces, given before the first packet of each.
  void set_interfaces(const std::vector<CaptureInterface>& interfaces) {
    pauses_.set_interfaces(interfaces);
  }

  /// Bits a second, from the options or the capture; 0 if neither says.
  std::uint64_t link_speed(std::uint16_t interface) const {
    return pauses_.stated_speed(interface).bits_per_second;
  }

  /// A packet with a BTH that is not a copy. One that is marked like the last of its flow, with no
  /// congestion or pause about, is only counted.
  void on_rdma(const Packet& packet, const Observation& seen) {
    if (seen.flow < flows_.size() && packet.time > attentive_until_) [[likely]] {
      const FlowEntry& flow = flows_[seen.flow];
      const Role role = opcode_info(packet.opcode).role;
      const std::uint16_t key = key_of(packet);
      if (role == Role::acknowledge) {
        if (key == flow.quick_ack_key) return lanes_.count(flow.ack_lane, packet);
      } else if (key == flow.quick_key && (role == Role::request || role == Role::read_response)) {
        return count(data_flows_[flow.data], packet);
      }
    }
    examine_rdma(packet, seen);
  }
  /// Of a frame on Ethernet.
  std::uint8_t priority_of(const Packet& packet) const {
    return priorities_.priority_of(ClassMarking::of(packet)).value;
  }

  void look_ahead(FlowId flow) const { prefetch(flows_.data(), flow * sizeof(FlowEntry)); }
  /// Once that has arrived, fetches what the flow's next ACK or data packet is counted in.
  void look_further(FlowId id, bool is_ack) const {
    if (id >= flows_.size()) return;
    const FlowEntry& flow = flows_[id];
    if (is_ack) return lanes_.prefetch_counts(flow.ack_lane);
    prefetch(data_flows_.data(), flow.data * sizeof(FlowState));
  }
  /// Any other frame. TCP that carries iWARP has a stream.
  void on_other(const Packet& packet, const Observation& seen);
  FabricFacts finish(const TransportFacts& transport, Moment end);

 private:
  struct FlowEntry {
    static constexpr std::uint32_t no_data = ~std::uint32_t{0};

    /// Into `data_flows_`. Half of all flows may carry only ACKs.
    std::uint32_t data = no_data;
    ClassId ack_lane = no_class;
    /// key_of() a packet that needs only counting, or 0.
    std::uint16_t quick_key = 0;
    std::uint16_t quick_ack_key = 0;
  };
  /// Of a flow's data.
  struct alignas(cache_line) FlowState {
    // The lane is told only when the flow leaves it.
    Nanos last_time = 0;
    std::uint64_t unreported_bytes = 0;
    std::uint32_t packets = 0;
    FrameNumber last_frame = 0;
    ClassId lane = no_class;
    std::uint32_t reported_packets = 0;
    StreamId stream = no_stream;
    CongestionTracker::Handle watch = CongestionTracker::unwatched;
    // So that the rate is known when the first CNP comes: the start of a window, and the best rate
    // of those before it.
    Nanos window_start = 0;
    std::uint32_t window_bytes = 0;
    float best_rate = 0;
  };

  /// Never 0.
  static std::uint16_t key_of(const Packet& packet) {
    return 1U << 15 | packet.becn << 14 | packet.fecn << 13 | packet.tagged << 12 |
           packet.pcp_or_sl << 8 | packet.traffic_class;
  }

  void count(FlowState& flow, const Packet& packet) {
    flow.last_time = packet.time;
    flow.last_frame = packet.frame;
    flow.unreported_bytes += packet.wire_length;
    flow.window_bytes += packet.wire_length;
    if (++flow.packets % 64 == 0) [[unlikely]] {
      close_window(flow);
    }
  }

  void examine_rdma(const Packet& packet, const Observation& seen);
  FlowState& data_of(FlowEntry& flow);
  ClassId count_data(FlowState* flow, const Packet& packet, const Observation& seen);
  ClassId count_ack(FlowEntry* flow, const Packet& packet, const Observation& seen);
  ClassId count_apart(const Packet& packet, Cargo cargo, StreamId stream);
  bool still_fits(ClassId id, const Packet& packet);
  std::uint8_t note_priority(const Packet& packet, ClassId lane);
  void on_notification(const Packet& packet, const Observation& seen);
  void watch(FlowId id, const Address& src, const Address& dst, Moment moment);
  void close_window(FlowState& flow);
  void report_to_lane(FlowState& flow);

  /// By FlowId.
  std::vector<FlowEntry> flows_;
  std::pmr::vector<FlowState> data_flows_{&huge_page_memory()};
  /// Two for each StreamId, since iWARP's data runs both ways.
  std::vector<FlowState> iwarp_streams_;
  /// Up to this time every packet is examined.
  Nanos attentive_until_ = -1;
  Nanos earliest_ = latest_time;
  PriorityMap priorities_;
  ClassTable lanes_;
  CongestionTracker congestion_;
  PauseTracker pauses_;
  LldpTracker lldp_;
};

}  // namespace rdmascope
