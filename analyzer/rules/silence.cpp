#include "rules/silence.h"

#include <algorithm>
#include <set>

#include "rules/icmp_wording.h"
#include "wire/decode.h"

namespace rdmascope {
namespace {

using MaybeReason = std::optional<SilenceReason>;

template <typename Map, typename Key>
const typename Map::mapped_type* entry_in(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found != map.end() ? &found->second : nullptr;
}

const OtherTraffic* other_traffic_of(const Facts& facts, const Address& src, const Address& dst) {
  return entry_in(facts.census.other_traffic, HostPair{src, dst});
}

/// Null unless the peer gave its MAC on the link and VLAN of the requests.
const Neighbour* peer_on_link(const Facts& facts, const Unanswered& sent) {
  const Neighbour* peer = entry_in(facts.census.neighbours, sent.dst);
  const bool here = peer != nullptr && peer->since.frame != 0 &&
                    peer->interface == sent.interface && peer->vlan == sent.vlan;
  return here ? peer : nullptr;
}

const char* resolution_protocol(const Address& address) {
  return address.is_ipv4() ? "ARP" : "neighbour discovery";
}

MaybeReason silenced_by_crc(const Facts& facts, const Unanswered& sent) {
  const HostPair hosts{sent.src, sent.dst};
  const BadCrcs* bad = entry_in(facts.census.bad_crcs, hosts);
  const HostPairFacts* pair = entry_in(facts.transport.host_pairs, hosts);
  // A mirror that rewrites headers spoils only its own copies.
  if (sent.answered_before || bad == nullptr || pair == nullptr || pair->had_good_crc ||
      bad->repairs_found != 0 || pair->damaged_but_acknowledged != 0) {
    return std::nullopt;
  }
  return SilenceReason{
      "bad-icrc",
      "Every packet of the sender has a wrong CRC, and a receiver drops such packets "
      "without a NAK.",
      "Correct the sender's ICRC, or remove whatever rewrites its headers.", true};
}

MaybeReason silenced_by_icmp(const Facts& facts, const Unanswered& sent, const Verdicts& out) {
  const IcmpError* icmp = entry_in(facts.census.icmp_errors, HostPair{sent.src, sent.dst});
  if (icmp == nullptr || (sent.answered_before && icmp->moment.frame < sent.span.first.frame))
    return std::nullopt;
  if (icmp->kind != IcmpError::Kind::time_exceeded) {
    return SilenceReason{
        "icmp-error", fmt::format("The requests drew an {}.", icmp_text(*icmp, out)),
        "Check the route, the MTU and the packet filters on the device that sent the ICMP error."};
  }
  // No data centre's path is longer than this, so a higher TTL runs out only in a loop.
  constexpr std::uint8_t most_hops = 8;
  const std::string words = fmt::format("The requests have a TTL of {}, and drew an {}.", sent.ttl,
                                        icmp_text(*icmp, out));
  if (sent.ttl > most_hops)
    return SilenceReason{"icmp-error", words, "Look for a routing loop: traceroute to the peer."};
  return SilenceReason{sent.ttl == 1 ? "ttl-1" : "low-ttl", words,
                       "Raise the QP's hop limit (ah_attr.grh.hop_limit) to 64 or more."};
}

MaybeReason silenced_by_mac(const Facts& facts, const Unanswered& sent, const Verdicts& out) {
  if (!sent.next_hop) return std::nullopt;
  const Mac mac = *sent.next_hop;
  const bool is_group = (mac >> 40 & 1) != 0;
  // A capture on a loopback device has zeros for every MAC, those of working streams too.
  const bool is_unset =
      mac == 0 && sent.src != sent.dst && !facts.transport.sees(sent.dst, sent.src);
  if (!sent.answered_before && (is_group || is_unset)) {
    return SilenceReason{
        "bad-mac",
        fmt::format("The requests are addressed to MAC {}, which is no single host's.",
                    mac_text(mac)),
        "Give the QP the MAC of the peer, or of the gateway to it: `ip neigh` on the sender shows "
        "whether that resolves."};
  }
  const Neighbour* peer = peer_on_link(facts, sent);
  if (peer == nullptr || peer->mac == mac || peer->since.frame > sent.span.last.frame)
    return std::nullopt;
  // Some bonds give one address several MACs, all of which work.
  if (sent.answered_before && sent.span.first.time - peer->since.time > second &&
      peer->former_mac != mac) {
    return std::nullopt;
  }
  return SilenceReason{
      "stale-mac",
      fmt::format("The requests go to MAC {}, which is stale or wrong: {} announced {} by {} {}.",
                  mac_text(mac), out.host(sent.dst), mac_text(peer->mac),
                  resolution_protocol(sent.dst), out.when(peer->since)),
      "A QP or a connection attempt keeps the MAC that it first resolved. Check `ip neigh` on the "
      "sender, then close the connection and make a new one; a shorter CM timeout gives up "
      "sooner."};
}

MaybeReason silenced_with_arp(const Facts& facts, const Unanswered& sent, const Verdicts& out) {
  const Neighbour* peer = entry_in(facts.census.neighbours, sent.dst);
  const OtherTraffic* heard = other_traffic_of(facts, sent.dst, sent.src);
  // Nobody asks a third time after a reply, so this holds even where replies are out of sight.
  if (peer == nullptr || peer->unanswered.count < 3 ||
      peer->unanswered.span.last.frame < sent.span.first.frame ||
      (heard != nullptr && heard->span.last.frame > peer->unanswered.span.first.frame)) {
    return std::nullopt;
  }
  return SilenceReason{
      "no-arp-reply",
      fmt::format("{} does not answer {} either ({} {}), so the fault is not particular to RDMA.",
                  out.host(sent.dst), resolution_protocol(sent.dst),
                  counted(peer->unanswered.count, "request"), out.when(peer->unanswered.span)),
      "Check that the peer is up, has that address and a link, and is in the sender's VLAN."};
}

MaybeReason silenced_by_vlan(const Facts& facts, const Unanswered& sent) {
  // Taps strip tags, often in one direction only, so only the sender's own packets are compared.
  const OtherTraffic* own = other_traffic_of(facts, sent.src, sent.dst);
  if (own == nullptr || !own->vlan || *own->vlan == sent.vlan ||
      other_traffic_of(facts, sent.dst, sent.src) == nullptr) {
    return std::nullopt;
  }
  const auto place = [](std::uint16_t vlan) {
    return vlan == 0 ? std::string{"in no VLAN"} : fmt::format("in VLAN {}", vlan);
  };
  return SilenceReason{
      "vlan",
      fmt::format(
          "The requests are sent {}, while other traffic to the same address is sent {} and is "
          "answered.",
          place(sent.vlan), place(*own->vlan)),
      "Choose the GID of the right VLAN interface (show_gids, then NCCL_IB_GID_INDEX), or allow "
      "this VLAN on the switch ports."};
}

MaybeReason silenced_by_router(const Facts& facts, const Unanswered& sent) {
  const Neighbour* peer = peer_on_link(facts, sent);
  if (sent.carrier == Carrier::infiniband || (peer != nullptr && peer->mac == sent.next_hop))
    return std::nullopt;
  if (sent.ttl == 1 && sent.carrier == Carrier::roce_v2) {
    return SilenceReason{"ttl-1", "The requests have a TTL of 1, so they cannot cross a router.",
                         "Raise the QP's hop limit (ah_attr.grh.hop_limit) to 64 or more."};
  }
  const bool v1 = sent.carrier == Carrier::roce_v1;
  if (!v1 && !sent.src.is_link_local() && !sent.dst.is_link_local()) return std::nullopt;
  return SilenceReason{
      v1 ? "roce-v1" : "link-local",
      fmt::format("The requests use {}, which cannot cross a router.",
                  v1 ? "RoCEv1" : "link-local addresses"),
      "If the hosts are in different subnets, choose a RoCEv2 GID with a routable address: "
      "show_gids, then NCCL_IB_GID_INDEX, or cma_roce_mode -d DEV -p 1 -m 2."};
}

MaybeReason silenced_by_pkey(const Unanswered& sent) {
  if (sent.pkey == 0xffff || sent.pkey == 0) return std::nullopt;
  return SilenceReason{
      "pkey",
      fmt::format("The requests carry P_Key {:#06x}, and a port outside that partition drops them "
                  "silently.",
                  sent.pkey),
      "Compare the P_Key tables of both ports (/sys/class/infiniband/*/ports/*/pkeys); one must be "
      "a full member.",
      true};
}

/// Whether its answers had been getting much slower until they stopped.
bool had_slowed(const Facts& facts, const Stream& stream) {
  const Backlog* backlog = backlog_of(facts, stream.id);
  const LatencySummary& latency = stream.ack_latency;
  return backlog != nullptr && latency.samples >= 8 && backlog->round_trip >= 100 * microsecond &&
         backlog->round_trip / 20 >= latency.least &&
         backlog->round_trip - latency.median >= latency.median / 4;
}

}  // namespace

Unanswered Unanswered::of(const Facts& facts, const Stream& stream, const Span& span) {
  const Backlog* backlog = backlog_of(facts, stream.id);
  return {stream.src,       stream.dst,  span,
          stream.carrier,   stream.ttl,  stream.pkey,
          stream.interface, stream.vlan, backlog != nullptr ? backlog->next_hop : std::nullopt,
          &stream};
}

Unanswered Unanswered::of(const Connection& connection) {
  return {connection.client,    connection.server, connection.requests.span,
          connection.carrier,   connection.ttl,    connection.pkey,
          connection.interface, connection.vlan,   connection.next_hop};
}

void SilenceReason::add_to(Finding& finding) const {
  finding.summary += " " + words;
  finding.advice = advice;
  finding.evidence["likely_reason"] = key;
  if (!candidates.empty()) finding.evidence["candidates"] = candidates;
}

bool SilenceJudge::peer_sends_rdma_during(const Unanswered& sent) {
  if (signs_of_life_.empty()) {
    for (const Stream& stream : facts_.streams) {
      if (stream.transport != Transport::iwarp)
        signs_of_life_[{stream.src, stream.dst}].push_back(stream.span.first.frame);
      if (stream.transport != Transport::iwarp && backlog_of(facts_, stream.id) == nullptr)
        signs_of_life_[{stream.src, stream.dst}].push_back(stream.span.last.frame);
    }
    for (const auto& [hosts, pair] : facts_.transport.host_pairs)
      signs_of_life_[{hosts.second, hosts.first}].push_back(pair.last_answer.frame);
    for (const Connection& each : facts_.transport.connections) {
      signs_of_life_[{each.client, each.server}].push_back(each.requests.span.last.frame);
      signs_of_life_[{each.server, each.client}].push_back(each.replies.span.last.frame);
    }
  }
  const std::vector<FrameNumber>& frames = signs_of_life_[{sent.dst, sent.src}];
  return std::any_of(frames.begin(), frames.end(), [&](FrameNumber frame) {
    return frame > sent.span.first.frame && frame <= sent.span.last.frame;
  });
}

SilenceReason SilenceJudge::after_it_worked(const Unanswered& sent) {
  const std::string peer = out_.host(sent.dst);
  if (sent.stream != nullptr && had_slowed(facts_, *sent.stream)) {
    const LatencySummary& latency = sent.stream->ack_latency;
    return {"slowed-then-stopped",
            fmt::format("Its ACKs had been slowing, from {} to {}, which suggests congestion.",
                        human_duration(latency.least), human_duration(latency.most)),
            "Look for drops and long pauses at that time on the switch ports toward the peer, and "
            "check that RoCE's class has PFC and ECN. A higher timeout (NCCL_IB_TIMEOUT) rides "
            "out more of it."};
  }
  if (const Neighbour* moved = peer_on_link(facts_, sent);
      moved != nullptr && sent.next_hop && moved->mac != *sent.next_hop &&
      moved->since.frame > sent.span.last.frame) {
    return {"stopped",
            fmt::format("Its address then moved from MAC {} to {} {}, as in a failover.",
                        mac_text(*sent.next_hop), mac_text(moved->mac), out_.when(moved->since)),
            "Look in the logs of the host that had the address for why it failed. A QP cannot "
            "follow an address to another host, so the application must reconnect."};
  }
  const HostPairFacts* pair = entry_in(facts_.transport.host_pairs, HostPair{sent.src, sent.dst});
  if (peer_sends_rdma_during(sent) || (pair != nullptr && sent.stream != nullptr &&
                                       pair->last_answer.frame > sent.span.last.frame)) {
    return {"stopped",
            fmt::format("Other RDMA traffic with {} went on afterwards, so its QP may have been "
                        "closed or have failed, or only one of several paths is broken.",
                        peer),
            "Look in the peer's logs for an exit or a QP error at that time. If there is none, "
            "look for a link of a bond or an ECMP group that drops traffic.",
            false,
            {"qp-closed", "one-path-broken"}};
  }
  const OtherTraffic* other = other_traffic_of(facts_, sent.dst, sent.src);
  if (other != nullptr && other->span.last.frame > sent.span.first.frame) {
    return {"stopped",
            fmt::format("{} still sends other traffic, so its process or QP ended, or the path "
                        "stopped passing RDMA.",
                        peer),
            "Look in the peer's logs for an exit or a QP error at that time. If there is none, "
            "capture there to see whether the requests arrive.",
            false,
            {"qp-closed", "path-blocks-rdma"}};
  }
  return {"stopped",
          fmt::format("The capture does not show why: the process on {} may have ended, the host "
                      "may have died, or the path may have failed.",
                      peer),
          fmt::format("Ping {}. If it answers, look in its logs for an exit or a QP error at that "
                      "time; if not, for a crash or a link that went down. A longer timeout helps "
                      "only if the path comes back.",
                      peer),
          false,
          {"qp-closed", "host-down", "path-down"}};
}

SilenceReason SilenceJudge::candidates_for(const Unanswered& sent) {
  const std::string peer = out_.host(sent.dst);
  const bool is_large = sent.size > payload_that_always_fits && sent.carrier != Carrier::infiniband;
  const bool shook_hands = sent.stream != nullptr && sent.stream->pairing == Pairing::cm;
  SilenceReason reason{"unknown", {}, {}};
  std::vector<std::string> words;
  const auto consider = [&](const char* key, std::string text) {
    reason.candidates.emplace_back(key);
    words.push_back(std::move(text));
  };
  std::string seen;
  if (shook_hands || peer_sends_rdma_during(sent)) {
    reason.key = "qp-not-ready";
    seen = shook_hands ? "The handshake got through"
                       : fmt::format("{} sends other RDMA packets meanwhile", peer);
    consider("class-dropped", "this traffic class is dropped");
  } else if (other_traffic_of(facts_, sent.dst, sent.src) != nullptr) {
    if (sent.carrier == Carrier::roce_v2) reason.key = "udp-4791-filtered";
    seen = fmt::format("Other traffic from {} gets through", peer);
    consider("filtered",
             sent.carrier == Carrier::roce_v2
                 ? fmt::format("UDP port {} is filtered, in one direction or both", roce_port)
                 : "RoCE is filtered");
  } else {
    seen = fmt::format("Nothing from {} is in the capture for that time", peer);
    consider("host-down", "it is down or unreachable");
    consider("filtered", "RDMA is filtered on the way");
  }
  if (sent.stream != nullptr) {
    consider("qp-not-ready",
             fmt::format("QP {:#08x} does not exist there, is not ready or expects another PSN",
                         sent.stream->dst_qp));
  } else {
    consider("rdma-off", "RDMA is not enabled for that address");
  }
  if (is_large) consider("mtu", fmt::format("{}-byte packets exceed an MTU", grouped(sent.size)));
  reason.words = fmt::format("{}, and the capture does not show the cause. Either {}.", seen,
                             fmt::join(words, "; or "));
  reason.advice = fmt::format(
      "Capture at the peer. If the requests arrive and draw no answer, check {}. Otherwise {}, in "
      "both directions.{} rping between the two hosts tests the path.",
      sent.stream != nullptr
          ? "that its QP exists, reached RTR and expects this PSN (rdma resource show qp)"
          : "that it has a GID for that address (rdma link, show_gids)",
      sent.carrier == Carrier::roce_v2
          ? "allow UDP port 4791 and this class in every ACL and firewall"
          : "check the links and filters on the path",
      is_large ? " Test the MTU with ping -M do -s 4172 PEER." : "");
  return reason;
}

SilenceReason SilenceJudge::reason_for(const Unanswered& sent) {
  if (auto reason = silenced_by_crc(facts_, sent)) return *reason;
  if (auto reason = silenced_by_icmp(facts_, sent, out_)) return *reason;
  if (auto reason = silenced_by_mac(facts_, sent, out_)) return *reason;
  if (auto reason = silenced_with_arp(facts_, sent, out_)) return *reason;
  if (sent.answered_before) return after_it_worked(sent);
  // Packets with the same addresses and headers have got through if the handshake did.
  if (sent.stream != nullptr && sent.stream->pairing == Pairing::cm && sent.ttl != 1)
    return candidates_for(sent);
  if (auto reason = silenced_by_vlan(facts_, sent)) return *reason;
  if (auto reason = silenced_by_router(facts_, sent)) return *reason;
  if (auto reason = silenced_by_pkey(sent)) return *reason;
  return candidates_for(sent);
}

const Backlog* backlog_of(const Facts& facts, StreamId stream) {
  return entry_in(facts.transport.backlogs, stream);
}

bool sees_return_path(const Facts& facts, const Address& src, const Address& dst) {
  // The last answer may have come in an earlier window.
  const HostPairFacts* pair = entry_in(facts.transport.host_pairs, HostPair{src, dst});
  return facts.transport.sees(dst, src) || other_traffic_of(facts, dst, src) != nullptr ||
         (pair != nullptr && pair->last_answer.frame != 0);
}

RoundTrips longest_round_trips(const Facts& facts) {
  RoundTrips longest;
  for (const Stream& stream : facts.streams) {
    if (stream.ack_latency.samples == 0 || stream.transport == Transport::iwarp) continue;
    Nanos& so_far = longest[{stream.src, stream.dst}];
    so_far = std::max(so_far, stream.ack_latency.most);
  }
  return longest;
}

std::map<HostPair, std::vector<const Backlog*>> reads_stuck_on_size(const Facts& facts) {
  std::map<HostPair, std::vector<const Backlog*>> stuck;
  std::set<StreamId> stuck_streams;
  for (const auto& [id, backlog] : facts.transport.backlogs) {
    const std::optional<StuckRead>& read = backlog.stuck_read;
    // The responses of an ambiguous stream arrive, and are only not known to be its own.
    if (!read || read->repeats.count < 3 || read->large_ones_worked ||
        facts.streams[id].ambiguous || read->response_size <= payload_that_always_fits) {
      continue;
    }
    stuck[{facts.streams[id].src, facts.streams[id].dst}].push_back(&backlog);
    stuck_streams.insert(id);
  }
  if (stuck.empty()) return stuck;

  std::set<HostPair> small_ones_return;
  for (const Stream& stream : facts.streams) {
    const HostPair hosts{stream.src, stream.dst};
    if (!stuck.contains(hosts)) continue;
    const bool is_stuck = stuck_streams.contains(stream.id);
    const Backlog* backlog = backlog_of(facts, stream.id);
    const bool worked_at_first =
        backlog != nullptr && backlog->stuck_read && backlog->stuck_read->large_ones_worked;
    if (worked_at_first ||
        (!is_stuck && stream.messages_by_verb[static_cast<int>(Verb::read)] == stream.messages &&
         stream.largest_message > payload_that_always_fits && backlog == nullptr)) {
      stuck.erase(hosts);
    } else if (stream.pairing == Pairing::cm ||
               (stream.response_packets != 0 && (!is_stuck || backlog->last_progress != 0) &&
                (!is_stuck || stream.messages > 1 || !backlog->stuck_read->responses_pass_tap))) {
      small_ones_return.insert(hosts);
    }
  }
  std::erase_if(stuck, [&](const auto& entry) {
    const HostPair back{entry.first.second, entry.first.first};
    const HostPairFacts* pair = entry_in(facts.transport.host_pairs, back);
    const IcmpError* icmp = entry_in(facts.census.icmp_errors, back);
    if (icmp != nullptr && icmp->kind == IcmpError::Kind::too_big) return false;
    return !small_ones_return.contains(entry.first) || entry.first.first.is_lid() ||
           (pair != nullptr && pair->largest_answered > payload_that_always_fits);
  });
  return stuck;
}

std::optional<UnansweredMessage> unanswered_message(const Connection& connection) {
  const bool ended = connection.ready.frame != 0 || connection.disconnected.frame != 0 ||
                     connection.client_stream != no_stream ||
                     (connection.lookup && connection.replies) ||
                     (connection.rejected.frame != 0 && !connection.timed_out());
  if (ended || !connection.requests) return std::nullopt;
  if (connection.replies)
    return UnansweredMessage{"REP", connection.replies, {connection.server, connection.client}};
  return UnansweredMessage{connection.lookup ? "SIDR_REQ" : "REQ",
                           connection.requests,
                           {connection.client, connection.server}};
}

}  // namespace rdmascope
