#include "track/counted/sflow_tracker.h"

#include <algorithm>
#include <functional>
#include <string_view>

#include "base/text.h"

namespace rdmascope {
namespace {

constexpr std::size_t longest_sflow_name = 64;

/// A counter that fell was cleared, unless it was near its end.
std::uint32_t counter_rise(std::optional<std::uint32_t>& last, std::uint32_t now) {
  const std::uint32_t before = std::exchange(last, now).value_or(now);
  return now >= before || now - before < 1U << 30 ? now - before : 0;
}

void add_among_first(std::set<std::uint32_t>& values, std::uint32_t value) {
  constexpr std::size_t most_values = 16;
  if (values.size() < most_values) values.insert(value);
}

}  // namespace

SflowTracker::Source* SflowTracker::source_of(const sflow::Datagram& datagram,
                                              const sflow::Sample& sample, Moment moment) {
  const SourceKey key{{datagram.agent, sample.source}, datagram.sub_agent, sample.kind};
  if (sources_.size() < sflow_source_limit.value || sources_.contains(key)) return &sources_[key];
  output_.reached(sflow_source_limit, moment);
  return nullptr;
}

bool SflowTracker::follow_sequence(const Packet& packet, Source& agent, std::uint32_t sequence) {
  // A longer step, either way, is an agent that started again.
  constexpr std::int32_t longest_gap = 1 << 16;
  constexpr std::int32_t longest_delay = 16;
  const Bytes bytes = packet.payload();
  const std::size_t hash =
      std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  // An agent sends each datagram to all its collectors, and `tcpdump -i any` sees it on each
  // device.
  const std::pair collector{packet.dst, packet.dst_port};
  if (hash == agent.hash && (collector != agent.collector || packet.cooked || packet.mirrored))
    return false;
  agent.hash = hash;
  agent.collector = collector;
  const auto step = static_cast<std::int32_t>(sequence - agent.count.value_or(sequence));
  if (step < 0 && step > -longest_delay && facts_.lost_datagrams != 0) {
    --facts_.lost_datagrams;
    return true;
  }
  if (step > 1 && step < longest_gap) facts_.lost_datagrams += step - 1;
  agent.count = sequence;
  return true;
}

void SflowTracker::on_datagram(const Packet& packet) {
  using Kind = sflow::Sample::Kind;
  sflow::Datagram datagram{packet};
  const Address& agent = datagram.agent;
  if (Source* itself = source_of(datagram, {}, packet.moment())) {
    if (!follow_sequence(packet, *itself, datagram.sequence)) return;
    facts_.agents.insert(agent);
  }
  ++facts_.datagrams;
  while (const std::optional<sflow::Sample> sample = datagram.next()) {
    if (sample->kind == Kind::other) continue;
    Source* source = source_of(datagram, *sample, packet.moment());
    const std::uint32_t lost = source != nullptr ? counter_rise(source->count, sample->lost) : 0;
    if (sample->kind == Kind::counters) {
      ++facts_.counter_samples;
      if (source != nullptr) on_counters(agent, *sample, *source, packet.moment());
    } else if (sample->kind == Kind::discard) {
      ++facts_.discards;
      if (sample->is_of_rdma()) ++facts_.rdma_discards;
      if (lost != 0) facts_.lost_discards[agent] += lost;
    } else {
      ++facts_.packet_samples;
      facts_.lost_samples += lost;
      if (sample->is_of_rdma()) on_packet_sample(agent, *sample);
    }
    if (sample->drop_reason && sample->is_of_rdma()) on_drop(agent, *sample);
  }
  facts_.unread_samples += datagram.unread();
}

void SflowTracker::on_packet_sample(const Address& agent, const sflow::Sample& sample) {
  const Packet& packet = *sample.packet;
  if (facts_.rdma_samples++ == 0) facts_.least_rate = sample.rate;
  facts_.least_rate = std::min(facts_.least_rate, sample.rate);
  facts_.most_rate = std::max(facts_.most_rate, sample.rate);
  if (!packet.src.is_set()) return;
  if (!traffic_.add(agent, sample)) output_.reached(sampled_class_limit, packet.moment());
  trims_.on_sample(packet, is_multipath(packet) ? read_delivery(packet) : DeliveryReport{});
}

void SflowTracker::on_drop(const Address& agent, const sflow::Sample& sample) {
  constexpr std::size_t most_pairs = 64;
  const Packet& packet = *sample.packet;
  const bool is_output = sample.output != sflow::no_port;
  const DropSite site{
      {agent, is_output ? sample.output : sample.input}, is_output, *sample.drop_reason};
  if (facts_.drops.size() >= drop_site_limit.value && !facts_.drops.contains(site))
    return output_.reached(drop_site_limit, packet.moment());
  SwitchDrops& drops = facts_.drops[site];
  drops.notices.add(packet.moment());
  drops.packets += sample.rate;
  const HostPair hosts{packet.src, packet.dst};
  if (packet.src.is_set() && (drops.hosts.size() < most_pairs || drops.hosts.contains(hosts)))
    ++drops.hosts[hosts];
  if (sample.input != sflow::no_port) add_among_first(drops.inputs, sample.input);
  if (sample.queue) add_among_first(drops.queues, *sample.queue);
}

void SflowTracker::on_counters(const Address& agent, const sflow::Sample& sample, Source& source,
                               Moment moment) {
  const SwitchPort port{agent, sample.source};
  if (!sample.port_name.empty())
    facts_.port_names[port] = printable(sample.port_name.substr(0, longest_sflow_name));
  if (!sample.host_name.empty())
    names_.names[agent] = printable(sample.host_name.substr(0, longest_sflow_name));
  if (!sample.pfc) return;
  PortPauses& pauses = facts_.pauses[port];
  // The last reading of the window before is this one's first, but its frame is not of this window.
  if (pauses.span.empty() && source.read_at.frame != 0)
    pauses.span.include(Moment{moment.frame, source.read_at.time});
  pauses.span.include(moment);
  source.read_at = moment;
  for (std::size_t counter = 0; counter < sflow::pfc_counter_count; ++counter) {
    const std::optional<std::uint32_t> now = (*sample.pfc)[counter];
    if (!now) continue;
    const std::uint32_t rise = counter_rise(source.pfc[counter], *now);
    pauses.rise[counter] = pauses.rise[counter].value_or(0) + rise;
    if (counter == sflow::pfc_storms && rise != 0) pauses.storms.add(moment, rise);
  }
}

void SflowTracker::describe(Facts& facts) const {
  if (facts_.datagrams == 0) return;
  SflowFacts described = facts_;
  traffic_.estimate(described);
  facts.conclusions.emplace_back(std::move(described));
  if (!names_.names.empty()) facts.conclusions.emplace_back(names_);
}

void SflowTracker::start_window() {
  facts_ = {.port_names = std::move(facts_.port_names)};
  traffic_.clear();
}

}  // namespace rdmascope
