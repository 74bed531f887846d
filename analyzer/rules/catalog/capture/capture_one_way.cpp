#include <algorithm>

#include "rules/iwarp_senders.h"
#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

void judge_iwarp_one_way(const Facts& facts, Verdicts& out) {
  const auto unheard = [](IwarpSender sender) {
    // A few segments may simply be the last before the capture ends.
    return sender.side->fpdus >= 8 && !sender.peer->was_seen ? std::optional{true} : std::nullopt;
  };
  for (const IwarpSenders& senders : group_iwarp_senders(facts, unheard)) {
    Finding finding = about_senders(out, senders);
    for (const StreamId id : finding.streams) finding.span.include(facts.streams[id].span);
    finding.summary = fmt::format(
        "The capture has only this direction of {}, so it cannot show a Terminate or a closed "
        "window, nor whether a missing segment was lost.",
        counted(senders.size(), "iWARP connection"));
    finding.evidence = {{"connections", senders.size()}};
    out.add(std::move(finding));
  }
}

/// ECMP hashes each direction by itself, so a link may carry the requests of some QPs and the
/// responses to others.
bool is_answered_elsewhere(const Facts& facts, const Stream& stream) {
  constexpr std::uint64_t telling = 8;
  const auto pair = facts.transport.host_pairs.find({stream.src, stream.dst});
  return !stream.ambiguous && stream.messages >= telling &&
         pair != facts.transport.host_pairs.end() && pair->second.orphan_responses.count >= telling;
}

void check_one_way(const Facts& facts, const Policy&, Verdicts& out) {
  judge_iwarp_one_way(facts, out);
  absl::flat_hash_map<StreamId, bool> stuck;
  for (const Stall& stall : facts.transport.stalls)
    stuck[stall.stream] = !stall.recovered && !stall.answered_before;

  Finding finding;
  std::map<HostPair, bool> directions;
  for (const Stream& stream : facts.streams) {
    const bool reliable = stream.transport == Transport::rc || stream.transport == Transport::xrc;
    if (!reliable || stream.response_packets != 0 ||
        (stuck.contains(stream.id) && stuck[stream.id]) ||
        (facts.transport.sees(stream.dst, stream.src) && !is_answered_elsewhere(facts, stream)))
      continue;
    directions[{stream.src, stream.dst}] = true;
    finding.streams.push_back(stream.id);
    finding.span.include(stream.span);
  }
  for (const auto& [hosts, pair] : facts.transport.host_pairs) {
    if (!pair.orphan_responses || pair.rdma_packets != 0) continue;
    directions[{hosts.second, hosts.first}] = false;
    finding.span.include(pair.orphan_responses.span);
  }
  const auto is_unexplained = [&](const auto& entry) {
    const auto& [src, dst] = entry.first;
    return entry.second.rdma_packets != 0 && !facts.transport.sees(dst, src) &&
           !directions.contains(entry.first);
  };
  const auto& pairs = facts.transport.host_pairs;
  if (facts.streams_not_listed != 0 && std::any_of(pairs.begin(), pairs.end(), is_unexplained)) {
    out.inconclusive(
        "Some hosts are seen in one direction only, and the streams that are not listed may be "
        "reliable ones of theirs.");
  }
  if (directions.empty()) return;
  std::vector<std::string> names;
  names.reserve(directions.size());
  for (const auto& [hosts, requests] : directions) {
    names.push_back(fmt::format("{} → {} ({})", out.host(hosts.first), out.host(hosts.second),
                                requests ? "requests" : "responses"));
  }
  if (finding.streams.empty() || directions.size() > 1) finding.filter = "rdma";
  finding.summary = fmt::format(
      "Only one direction is in the capture for {}. What the other would show cannot be checked.",
      listed(names, 3));
  finding.evidence = {{"host_pairs", directions.size()}};
  out.add(std::move(finding));
}

}  // namespace

extern const Rule capture_one_way{
    .id = "capture-one-way",
    .severity = Severity::note,
    .meaning = "The capture holds only one direction of a reliable connection.",
    .details =
        "Resends still show, but NAKs, CNPs and round trips do not, and a PSN gap cannot be told "
        "from a packet that the capture missed. The return traffic may take another link of a bond "
        "or an ECMP group.",
    .advice =
        "Mirror both directions of the port. If each direction is in a file of its own, analyse "
        "them with --join.",
    .blame = "The capture, and not the network.",
    .reads = topic::streams | topic::iwarp,
    .check = check_one_way};

}  // namespace rdmascope::rules
