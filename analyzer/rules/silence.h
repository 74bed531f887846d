// Why requests go unanswered, as far as a capture shows.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rules/rule.h"

namespace rdmascope {

/// What is known of packets that go unanswered.
struct Unanswered {
  Address src;
  Address dst;
  /// From the first of them to the last retry, or to the end of the capture.
  Span span;
  Carrier carrier = Carrier::none;
  std::uint8_t ttl = 0;
  std::uint16_t pkey = 0;
  std::uint16_t interface = 0;
  std::uint16_t vlan = 0;
  std::optional<Mac> next_hop;
  /// Null for the messages of a handshake.
  const Stream* stream = nullptr;
  bool answered_before = false;
  /// The payload of the first; 0 if unknown.
  std::uint32_t size = 0;

  static Unanswered of(const Facts& facts, const Stream& stream, const Span& span);
  static Unanswered of(const Connection& connection);
};

struct SilenceReason {
  const char* key;
  std::string words;
  /// Empty for the rule's general advice.
  std::string advice;
  /// Otherwise the advice on InfiniBand is to check the subnet.
  bool holds_on_infiniband = false;
  /// Where the capture shows no reason, those that remain.
  std::vector<std::string> candidates;

  void add_to(Finding& finding) const;
};

/// Tells when one host was seen to send RDMA to another, and draws reasons from that.
class SilenceJudge {
 public:
  SilenceJudge(const Facts& facts, const Verdicts& out) : facts_{facts}, out_{out} {}

  SilenceReason reason_for(const Unanswered& sent);

 private:
  bool peer_sends_rdma_during(const Unanswered& sent);
  SilenceReason after_it_worked(const Unanswered& sent);
  SilenceReason candidates_for(const Unanswered& sent);

  const Facts& facts_;
  const Verdicts& out_;
  /// By sender and receiver. Filled when it is first needed.
  std::map<HostPair, std::vector<FrameNumber>> signs_of_life_;
};

/// Null if the stream ends with nothing outstanding.
const Backlog* backlog_of(const Facts& facts, StreamId stream);
/// Whether anything that `dst` sends to `src`, RDMA or not, is in the capture.
bool sees_return_path(const Facts& facts, const Address& src, const Address& dst);
using RoundTrips = absl::flat_hash_map<HostPair, Nanos>;
/// The longest that an answer took on any stream, by requester and responder.
RoundTrips longest_round_trips(const Facts& facts);
/// The streams that are stuck on a READ whose responses are larger than anything known to have come
/// back from that host, by requester and responder.
std::map<HostPair, std::vector<const Backlog*>> reads_stuck_on_size(const Facts& facts);

/// The message of a handshake that never drew the next one.
struct UnansweredMessage {
  const char* name;
  const Sightings& tries;
  HostPair hosts;
};
std::optional<UnansweredMessage> unanswered_message(const Connection& connection);

}  // namespace rdmascope
