#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "model/counted/sflow_facts.h"
#include "model/facts.h"
#include "model/host_names.h"
#include "track/counted/sampled_traffic.h"
#include "track/counted/trim_tracker.h"
#include "track/tracker_output.h"

namespace rdmascope {

class SflowTracker {
 public:
  SflowTracker(TrackerOutput& output, TrimTracker& trims) : output_{output}, trims_{trims} {}

  void on_datagram(const Packet& packet);
  void describe(Facts& facts) const;
  /// Counters go on from their last readings.
  void start_window();

 private:
  /// What one of an agent's sources, or with Kind::other the agent itself, last said.
  struct Source {
    /// Its count of lost samples, or the number of the agent's datagram.
    std::optional<std::uint32_t> count;
    sflow::PfcCounters pfc;
    Moment read_at;
    /// Of the agent's datagram.
    std::size_t hash = 0;
    std::pair<Address, std::uint16_t> collector;
  };
  using SourceKey = std::tuple<SwitchPort, std::uint32_t, sflow::Sample::Kind>;

  /// Null if there is no room.
  Source* source_of(const sflow::Datagram& datagram, const sflow::Sample& sample, Moment moment);
  /// False for a copy of the agent's last datagram.
  bool follow_sequence(const Packet& packet, Source& agent, std::uint32_t sequence);
  void on_packet_sample(const Address& agent, const sflow::Sample& sample);
  void on_drop(const Address& agent, const sflow::Sample& sample);
  void on_counters(const Address& agent, const sflow::Sample& sample, Source& source,
                   Moment moment);

  TrackerOutput& output_;
  TrimTracker& trims_;
  SflowFacts facts_;
  SampledTraffic traffic_;
  std::map<SourceKey, Source> sources_;
  HostNames names_;
};

}  // namespace rdmascope
