#include "rules/health.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "rules/fabric/holdups.h"
#include "rules/iwarp_senders.h"
#include "rules/rule.h"
#include "rules/unfollowed.h"

namespace rdmascope {
namespace {

std::string as_sentence(std::string text) {
  if (text.empty()) return text;
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text.back() == '.' ? text : text + '.';
}

/// Gathers the reasons. What takes no Facts also works on a stored report.
class HealthReasons {
 public:
  HealthReasons(const Totals& totals, const Streams& streams, const HostNames& names)
      : totals_{totals}, streams_{streams}, names_{names} {}

  void add(Health health, std::string text) {
    const auto same = [&](const HealthReason& reason) { return reason.text == text; };
    if (std::none_of(reasons_.begin(), reasons_.end(), same))
      reasons_.push_back({health, std::move(text)});
  }
  void doubt(std::string text) { add(Health::unproven, std::move(text)); }
  std::vector<HealthReason> take() { return std::move(reasons_); }

  void doubt_unfinished_checks(const std::vector<Inconclusive>& checks) {
    for (const Inconclusive& check : checks) {
      const Rule* rule = find_rule(check.rule);
      if (check.capped || (rule != nullptr && rule->doubt_leaves_unproven))
        doubt(as_sentence(check.reason));
    }
  }

  void doubt_unfollowed_opcodes() {
    const std::uint64_t packets = totals_.unknown_opcodes + totals_.rd_or_dc_packets;
    if (!is_telling_share(packets, totals_.rdma_packets)) return;
    doubt(
        fmt::format("{} of {} have opcodes whose transport rdmascope does not follow, so loss "
                    "among them would go unseen.",
                    grouped(packets), counted(totals_.rdma_packets, "RDMA packet")));
  }

  void doubt_unfollowed_frames(const Facts& facts) {
    const UndecodedFrames undecoded = undecoded_frames(facts);
    if (is_telling_share(undecoded.frames.count, totals_.frames))
      doubt(undecoded.sentence(totals_.frames));
    if (std::string reason = why_only_counted(facts); !reason.empty()) doubt(std::move(reason));
  }

  /// Doubts the reliable requests that drew no response at all. `end` is that of the capture.
  void doubt_unanswered_hosts(Nanos end) {
    // Beside answered streams, a shorter one may have had its only ACK missed.
    constexpr std::uint64_t telling_messages = 8;
    Nanos slowest_answer = 0;
    for (const Stream& stream : streams_)
      slowest_answer = std::max(slowest_answer, stream.ack_latency.most);
    struct Unanswered {
      std::uint64_t long_streams = 0;
      bool others_answered = false;
    };
    std::map<HostPair, Unanswered> unanswered;
    for (const Stream& stream : streams_) {
      const bool reliable = stream.transport == Transport::rc || stream.transport == Transport::xrc;
      const bool in_flight = (end - stream.span.first.time) / 4 < slowest_answer;
      if (reliable && !is_answered(stream) && !in_flight)
        unanswered[{stream.src, stream.dst}].long_streams += stream.messages >= telling_messages;
    }
    if (unanswered.empty()) return;
    for (const Stream& stream : streams_) {
      const auto found = unanswered.find({stream.src, stream.dst});
      if (found != unanswered.end()) found->second.others_answered |= is_answered(stream);
    }
    std::vector<std::string> silent;
    std::vector<std::string> partly;
    std::uint64_t streams = 0;
    for (const auto& [hosts, each] : unanswered) {
      if (each.others_answered && each.long_streams == 0) continue;
      (each.others_answered ? partly : silent).push_back(pair_text(hosts.first, hosts.second));
      streams += each.others_answered ? each.long_streams : 0;
    }
    doubt_one_way(silent);
    if (partly.empty()) return;
    doubt(fmt::format(
        "No response in the capture belongs to {} of {}. The responses may take another path; "
        "capture at a host's port to tell.",
        counted(streams, "stream"), listed(partly, 3)));
  }

  void doubt_one_way_iwarp(const Facts& facts) {
    const auto unheard = [](IwarpSender sender) {
      const bool spoke = sender.side->fpdus != 0 || sender.side->startup;
      return spoke && !sender.peer->was_seen ? std::optional{true} : std::nullopt;
    };
    const std::vector<IwarpSenders> groups = group_iwarp_senders(facts, unheard);
    std::vector<std::string> pairs;
    pairs.reserve(groups.size());
    for (const IwarpSenders& senders : groups)
      pairs.push_back(pair_text(senders[0].side->host, senders[0].peer->host));
    doubt_one_way(pairs);
  }

  void doubt_missed_last_words(const Facts& facts) {
    const auto missed = [](IwarpSender sender) {
      const IwarpSide& side = *sender.side;
      const FrameNumber hole =
          std::max(side.tcp.capture_holes.span.last.frame, side.tcp.open_holes.span.last.frame);
      // The acknowledgement that shows the hole may come just ahead of a reset.
      const bool hole_at_end = hole != 0 && hole + 2 >= side.closed.frame;
      const bool reply_missed = sender.peer->startup && !side.startup && side.fpdus == 0 &&
                                sender.peer->fpdus == 0 && side.hung_up.frame == 0;
      return side.closed.frame != 0 && !side.termination && (hole_at_end || reply_missed)
                 ? std::optional{true}
                 : std::nullopt;
    };
    for (const IwarpSenders& senders : group_iwarp_senders(facts, missed)) {
      doubt(
          fmt::format("The capture missed the last bytes that {} sent to {} before closing, which "
                      "may have been a Terminate or a reject.",
                      names_.label(senders[0].side->host), names_.label(senders[0].peer->host)));
      return;
    }
  }

  void doubt_open_handshakes(const Facts& facts) {
    // The connection manager answers from software, and may take this long on a busy host.
    constexpr Nanos usual_wait = 100 * millisecond;
    for (const Connection& each : facts.transport.connections) {
      const bool heard = each.replies || each.ready.frame != 0 || each.rejected.frame != 0 ||
                         each.disconnected.frame != 0 || each.client_stream != no_stream ||
                         each.server_stream != no_stream;
      const Nanos waited = facts.census.span.last.time - each.requests.span.first.time;
      if (heard || !each.requests || (waited < usual_wait && has_answers())) continue;
      return doubt(
          fmt::format("The connection request from {} to {} in frame {} has no reply in "
                      "the capture.",
                      names_.label(each.client), names_.label(each.server), each.first_frame()));
    }
  }

  void doubt_cut_handshakes(const Facts& facts) {
    std::uint64_t cut = 0;
    for (const auto& [hosts, pair] : facts.transport.host_pairs) cut += pair.cut_handshakes;
    if (cut == 0) return;
    doubt(
        fmt::format("The snap length cut {} too short to show a slow or refused connection. "
                    "Capture with a snap length of 400 to tell.",
                    counted(cut, "management packet")));
  }

  /// For when nothing else was found wanting.
  void doubt_lack_of_requests() {
    if (streams_.empty() && reasons_.empty())
      doubt("The capture holds no RDMA request, so it cannot show that any gets through.");
  }

 private:
  static bool is_answered(const Stream& stream) {
    return stream.response_packets != 0 || stream.ambiguous;
  }
  bool has_answers() const { return std::any_of(streams_.begin(), streams_.end(), is_answered); }
  std::string pair_text(const Address& src, const Address& dst) const {
    return fmt::format("{} → {}", names_.label(src), names_.label(dst));
  }
  void doubt_one_way(const std::vector<std::string>& pairs) {
    if (pairs.empty()) return;
    doubt(
        fmt::format("No request of {} is answered in the capture. Either it lacks the return "
                    "direction, or nothing answers; capture both directions to tell.",
                    listed(pairs, 3)));
  }

  const Totals& totals_;
  const Streams& streams_;
  const HostNames& names_;
  std::vector<HealthReason> reasons_;
};

}  // namespace

std::vector<HealthReason> health_reasons(const Facts& facts, const Policy& policy,
                                         const Diagnosis& diagnosis) {
  HealthReasons reasons{facts.totals, facts.streams, diagnosis.names};
  reasons.doubt_unfinished_checks(diagnosis.inconclusive);
  reasons.doubt_unfollowed_frames(facts);
  reasons.doubt_unfollowed_opcodes();
  reasons.doubt_unanswered_hosts(facts.census.span.last.time);
  reasons.doubt_one_way_iwarp(facts);
  reasons.doubt_missed_last_words(facts);
  reasons.doubt_open_handshakes(facts);
  reasons.doubt_cut_handshakes(facts);
  // Management packets are requests too, though they make no stream.
  if (facts.transport.connections.empty() && facts.subnet.model == nullptr)
    reasons.doubt_lack_of_requests();
  for (std::string& text : holdups(facts, policy, diagnosis.names))
    reasons.add(Health::held_up, std::move(text));
  return reasons.take();
}

std::vector<HealthReason> health_reasons(const CaptureReport& stored) {
  const Totals& totals = stored.totals;
  HealthReasons reasons{totals, stored.streams, stored.names};
  reasons.doubt_unfinished_checks(stored.inconclusive);
  reasons.doubt_unfollowed_opcodes();
  reasons.doubt_unanswered_hosts(stored.span.last.time);
  if (totals.rdma_packets == totals.cnps) reasons.doubt_lack_of_requests();
  if (stored.worst_pause.percent >= 100 * holdup_share) {
    reasons.add(Health::held_up, fmt::format("A link was paused for {} of the capture.",
                                             percent(stored.worst_pause.percent, 100)));
  }
  const auto marked = static_cast<double>(totals.ce_packets);
  const auto packets = static_cast<double>(totals.rdma_packets);
  if (marked > holdup_share * packets) {
    reasons.add(Health::held_up,
                fmt::format("{} of the RDMA packets are marked CE.", percent(marked, packets)));
  }
  return reasons.take();
}

}  // namespace rdmascope
