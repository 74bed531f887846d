#include "facts/facts_builder.h"

#include <algorithm>

#include "facts/fabric_fold.h"

namespace rdmascope {
namespace {

template <typename List, typename FrameOf>
void sort_by_frame(List& list, FrameOf frame_of) {
  const auto earlier = [&](const auto& a, const auto& b) { return frame_of(a) < frame_of(b); };
  if (!std::is_sorted(list.begin(), list.end(), earlier))
    std::sort(list.begin(), list.end(), earlier);
}

}  // namespace

void FactsBuilder::add(const StreamClosed& closed) {
  streams_.add(closed, limits_);
  if (!streams_.lists(closed.stream)) transport_.backlogs.erase(closed.stream);
}

void FactsBuilder::add(const GapsResolved& gaps) {
  late_originals_ += gaps.fates.late_originals.count;
  capture_missed_ += gaps.fates.capture_missed.count;
  streams_.add(gaps);
}

void FactsBuilder::add(const LossEpisode& episode) {
  streams_.add(episode);
  HostLosses& hosts = hosts_[episode.hosts];
  if (episode.replay)
    hosts.bursts.add(episode.span, *episode.replay, episode.replay->of_hosts, options_);
  if (!episode.stall) return;
  const bool brief = episode.stall->retries.count == 1;
  std::vector<Stall>& stalls = brief ? transport_.brief_stalls : transport_.stalls;
  std::uint32_t& of_hosts = hosts.stalls[brief ? 1 : 0];
  if (of_hosts >= pair_stall_limit.value)
    return note_limit(limits_, pair_stall_limit, episode.span.last);
  if (stalls.size() >= stall_limit.value)
    return note_limit(limits_, stall_limit, episode.span.last);
  ++of_hosts;
  stalls.push_back(*episode.stall);
}

void FactsBuilder::add(const FatalNak& nak) {
  if (transport_.fatal_naks.size() >= fatal_nak_limit.value)
    return note_limit(limits_, fatal_nak_limit, nak.moment);
  if (nak.stream != no_stream) streams_.mark_faulty(nak.stream);
  transport_.fatal_naks.push_back(nak);
}

void FactsBuilder::add(const Connection& connection) {
  const bool worked = connection.lookup
                          ? static_cast<bool>(connection.replies)
                          : connection.ready.frame != 0 || connection.disconnected.frame != 0;
  const std::size_t sound = transport_.connections.size() - failed_connections_;
  if (connection.rejected.frame != 0 ||
      (!worked && connection.requests.count + connection.replies.count > 2) ||
      connection.requests.count > 1) {
    if (failed_connections_ >= failed_connection_limit.value)
      return note_limit(limits_, failed_connection_limit,
                        {connection.first_frame(), connection.requests.span.first.time});
    ++failed_connections_;
  } else if (sound >= most_sound_connections_ && (sound >= 2 * most_sound_connections_ ||
                                                  !(streams_.lists(connection.client_stream) ||
                                                    streams_.lists(connection.server_stream)))) {
    transport_.connections_not_listed += connection.lookup ? 0 : 1;
    return;
  }
  transport_.connections.push_back(connection);
}

void FactsBuilder::add(const CongestedFlow& flow) {
  if (congested_flows_.size() >= judged_flow_limit.value)
    return note_limit(limits_, judged_flow_limit, flow.since);
  congested_flows_.push_back(flow);
}

void FactsBuilder::finish_transport(Facts& facts) {
  const auto unlisted = [&](StreamId id) { return facts.streams.find(id) == nullptr; };
  const auto forget_if_unlisted = [&](StreamId& id) {
    if (unlisted(id)) id = no_stream;
  };
  TransportFacts& transport = facts.transport;
  for (std::vector<Stall>* stalls : {&transport.stalls, &transport.brief_stalls}) {
    std::erase_if(*stalls, [&](const Stall& stall) { return unlisted(stall.stream); });
    sort_by_frame(*stalls, [](const Stall& stall) { return stall.span.first.frame; });
  }
  std::erase_if(transport.backlogs, [&](const auto& entry) {
    return unlisted(entry.first) || facts.streams[entry.first].span.last.frame > entry.second.as_of;
  });
  for (auto& [hosts, pair] : transport.host_pairs) {
    for (auto& [kind, offences] : pair.offences) forget_if_unlisted(offences.stream);
  }
  for (FatalNak& nak : transport.fatal_naks) forget_if_unlisted(nak.stream);
  sort_by_frame(transport.fatal_naks, [](const FatalNak& nak) { return nak.moment.frame; });
  for (Connection& connection : transport.connections) {
    forget_if_unlisted(connection.client_stream);
    forget_if_unlisted(connection.server_stream);
  }
  sort_by_frame(transport.connections, [](const Connection& each) { return each.first_frame(); });
  for (auto& entry : facts.census.bad_crcs) std::erase_if(entry.second.streams, unlisted);
  for (const auto& [hosts, losses] : hosts_)
    transport.host_pairs[hosts].worst_burst = losses.bursts.worst();
}

Facts FactsBuilder::finish(Facts facts) && {
  transport_.host_pairs = std::move(facts.transport.host_pairs);
  facts.transport = std::move(transport_);
  std::move(streams_).finish(facts);
  finish_transport(facts);
  facts.iwarp = std::move(iwarp_).finish(facts.streams);
  facts.fabric.congested_flows = std::move(congested_flows_);
  finish_fabric(facts.fabric, facts.streams);
  facts.totals.reordered_packets += late_originals_;
  facts.totals.capture_missed_packets += capture_missed_;
  facts.limits.insert(facts.limits.end(), limits_.begin(), limits_.end());
  return facts;
}

}  // namespace rdmascope
