// Every cap that can cost a result, with the facts that it leaves incomplete. A rule that reads
// such facts becomes inconclusive once the cap is reached. docs/limits.md lists them for users.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "wire/decode.h"

namespace rdmascope {

/// Parts of the facts, as a set of bits.
using Topics = std::uint32_t;
namespace topic {
enum : Topics {
  /// Streams, their pairing and their losses.
  streams = 1 << 0,
  stalls = 1 << 1,
  fatal_naks = 1 << 2,
  /// Exchanges with the connection manager.
  handshakes = 1 << 3,
  /// Damaged and malformed packets.
  bad_packets = 1 << 4,
  traffic_classes = 1 << 5,
  /// CE marks and CNPs between two hosts.
  congestion = 1 << 6,
  /// A sender's rate around its CNPs.
  sending_rates = 1 << 7,
  pauses = 1 << 8,
  traffic_in_pauses = 1 << 9,
  dcbx = 1 << 10,
  iwarp = 1 << 11,
  subnet = 1 << 12,
  path = 1 << 13,
  /// What switches say through sFlow.
  sflow = 1 << 14,
  /// Trimmed packets, and the counts of MRC and Ultra Ethernet.
  trims = 1 << 15,

  /// All that is learnt by following PSNs.
  transport = streams | stalls | fatal_naks,
  all = (1 << 16) - 1,
};
}  // namespace topic

/// Pairs of hosts are spread over this many shards, each with budgets of its own.
inline constexpr std::size_t shard_count = 16;

struct Limit {
  std::uint64_t value;
  /// Plural: "streams".
  std::string_view what;
  /// A sentence: "Packets of further streams count only in the totals."
  std::string_view effect;
  Topics blinds;
};

struct LimitReached {
  /// One of the constants below.
  const Limit* limit;
  Moment first;
  std::uint64_t times = 0;
};

inline void note_limit(std::vector<LimitReached>& list, const Limit& limit, Moment moment) {
  auto found = std::find_if(list.begin(), list.end(),
                            [&](const LimitReached& entry) { return entry.limit == &limit; });
  if (found == list.end()) found = list.insert(found, {&limit, moment});
  ++found->times;
}

inline constexpr Limit nesting_limit{most_wrappers,
                                     "tags, tunnels and extension headers in one frame",
                                     "What lies deeper is not analysed.", topic::all};
inline constexpr Limit faulty_sender_limit{4'096, "senders of damaged or malformed packets",
                                           "Those of further senders count only in the totals.",
                                           topic::bad_packets};

inline constexpr Limit flow_limit{
    262'144, "busy QPs in one shard",
    "Those that had been quiet longest were closed early, and a loss across that moment is missed.",
    topic::transport | topic::sending_rates};
inline constexpr Limit host_pair_limit{8'192, "pairs of hosts in one shard",
                                       "Packets between further hosts count only in the totals.",
                                       topic::transport | topic::handshakes | topic::sending_rates};
inline constexpr Limit open_connection_limit{
    131'072, "open connection manager exchanges in one shard",
    "The oldest were forgotten, so what followed in them goes unreported.", topic::handshakes};

inline constexpr Limit faulty_stream_limit{262'144, "ended streams with a fault",
                                           "The faults of further ones count only in the totals.",
                                           topic::transport | topic::iwarp};
inline constexpr Limit failed_connection_limit{131'072, "failed connection manager exchanges",
                                               "Further failures go unreported.",
                                               topic::handshakes};
inline constexpr Limit pair_stall_limit{16'384, "stalls from one host to another",
                                        "Further ones count as timeouts, but not toward outages.",
                                        topic::stalls};
inline constexpr Limit stall_limit{
    131'072, "stalls", "Further ones count as timeouts, but not toward outages.", topic::stalls};
inline constexpr Limit fatal_nak_limit{131'072, "fatal NAKs",
                                       "Further ones count only in the totals.", topic::fatal_naks};

inline constexpr Limit class_limit{32'768, "combinations of hosts and traffic class in one shard",
                                   "The class and the pauses of further ones are not judged.",
                                   topic::traffic_classes | topic::traffic_in_pauses};
inline constexpr Limit marking_limit{512, "traffic classes and interfaces between two hosts",
                                     "The class and the pauses of further ones are not judged.",
                                     topic::traffic_classes | topic::traffic_in_pauses};
inline constexpr Limit congested_flow_limit{
    16'384, "congested QPs at once in one shard",
    "Further ones are checked for missing CNPs, but not for slowing down.", topic::sending_rates};
inline constexpr Limit judged_flow_limit{
    65'536, "congested QPs", "Further ones are checked for missing CNPs, but not for slowing down.",
    topic::sending_rates};
inline constexpr Limit congested_pair_limit{
    8'192, "congested pairs of hosts in one shard",
    "Marks and CNPs of further ones count only in the totals.", topic::congestion};
inline constexpr Limit pauser_limit{1'024, "paused ports and priorities",
                                    "Pause frames of further ones count only in the totals.",
                                    topic::pauses | topic::traffic_in_pauses};
inline constexpr Limit late_sender_limit{65'536, "pairs of hosts sending during pauses",
                                         "Further ones are not checked for ignoring a pause.",
                                         topic::traffic_in_pauses};
inline constexpr Limit speaker_limit{1'024, "devices that send LLDP",
                                     "The DCBX settings of further ones are not judged.",
                                     topic::dcbx};

inline constexpr Limit iwarp_connection_limit{50'000, "busy iWARP connections",
                                              "Further connections are taken for ordinary TCP.",
                                              topic::iwarp};
inline constexpr Limit faulty_iwarp_limit{50'000, "ended iWARP connections with a fault",
                                          "The faults of further ones go unreported.",
                                          topic::iwarp};
inline constexpr Limit reassembly_limit{
    8 << 20, "bytes waiting behind a hole in one iWARP connection",
    "The missing TCP segment was given up, and the FPDUs that it held are not counted.",
    topic::iwarp};
inline constexpr Limit total_reassembly_limit{
    128 << 20, "bytes held for iWARP reassembly",
    "Missing TCP segments were given up, and the FPDUs that they held are not counted.",
    topic::iwarp};

inline constexpr Limit node_limit{65'536, "InfiniBand nodes",
                                  "Further nodes are left out of the subnet.", topic::subnet};
inline constexpr Limit manager_limit{256, "subnet managers", "Further managers are not followed.",
                                     topic::subnet};
inline constexpr Limit lid_holder_limit{
    16, "ports that share one LID", "Further ports with that LID are not reported.", topic::subnet};
inline constexpr Limit block_limit{4'194'304, "blocks of forwarding tables",
                                   "Further blocks stay unknown.", topic::subnet};
inline constexpr Limit table_change_limit{
    4'194'304, "changes to forwarding tables",
    "The tables stay right, but further changes are not listed.", topic::subnet};
inline constexpr Limit counted_port_limit{
    262'144, "ports with counters", "The counters of further ports are not judged.", topic::subnet};
inline constexpr Limit subnet_event_limit{65'536, "subnet events of one kind",
                                          "Further events of that kind are not reported.",
                                          topic::subnet};

inline constexpr Limit sampled_class_limit{
    131'072, "combinations of hosts, traffic class and sampling switch",
    "Samples of further ones are left out of the estimates.", topic::sflow};
inline constexpr Limit sflow_source_limit{65'536, "sFlow agents and their ports",
                                          "The counters of further ones are not followed.",
                                          topic::sflow};
inline constexpr Limit drop_site_limit{16'384, "combinations of switch port and drop reason",
                                       "Drops at further ones are not reported.", topic::sflow};
inline constexpr Limit trimmed_pair_limit{65'536, "pairs of hosts with trimmed packets",
                                          "The trims of further ones are not reported.",
                                          topic::trims};
inline constexpr Limit multipath_flow_limit{262'144, "MRC and Ultra Ethernet flows",
                                            "Further flows are left out of the counts.",
                                            topic::trims};

inline constexpr Limit path_flow_limit{524'288, "flows in a segment of the path",
                                       "Further flows are not compared.", topic::path};
inline constexpr Limit path_look_ahead_limit{
    262'144, "packets waiting for their match",
    "Packets delayed by more than that many others look as if a capture had missed them.",
    topic::path};

}  // namespace rdmascope
