#include "run/extract/subject.h"

#include <fmt/format.h>

#include "report/tables.h"
#include "rules/rule.h"
#include "wire/infiniband/opcode.h"

namespace rdmascope {
namespace {

/// Stands for whichever QP, in the responses to a stream whose own QP is unknown.
constexpr std::uint32_t any_qp = ~0U;

constexpr std::uint32_t port_pair(std::uint32_t src, std::uint32_t dst) { return src << 16 | dst; }

std::string headline(const Finding& finding) {
  return fmt::format("Finding {}, {} {}", finding.id, severity_name(finding.severity),
                     finding.rule);
}

template <typename Map, typename Key>
const Span* span_in(const Map& spans, const Key& key) {
  const auto found = spans.find(key);
  return found == spans.end() ? nullptr : &found->second;
}

}  // namespace

Subject::Subject(std::span<const Finding> findings) {
  for (const Finding& finding : findings) {
    for (const FrameNumber frame : finding.frames) {
      const bool first = frame == finding.frames.front();
      comments_[frame].push_back(headline(finding) + (first ? ": " + finding.summary : ""));
    }
  }
}

Subject Subject::of_findings(const Facts& facts, std::span<const Finding> findings,
                             std::span<const std::uint32_t> chosen) {
  Subject subject{findings};
  for (const std::uint32_t id : chosen) {
    subject.add_finding(facts, findings[id]);
    for (const std::uint32_t cause : findings[id].caused_by) {
      subject.cited_.insert(findings[cause].frames.begin(), findings[cause].frames.end());
    }
  }
  subject.add_handshakes(facts);
  return subject;
}

Subject Subject::of_stream(const Facts& facts, std::span<const Finding> findings, StreamId id) {
  Subject subject{findings};
  const Stream& stream = facts.streams[id];
  subject.description_ =
      fmt::format("Stream {}: {} {} → {}, {}.\n", id, transport_name(stream.transport),
                  stream.src.text(), stream.dst.text(), queue_pairs_text(stream));
  subject.add_stream(stream, facts.census.span);
  subject.add_handshakes(facts);
  return subject;
}

void Subject::add_finding(const Facts& facts, const Finding& finding) {
  description_ +=
      fmt::format("{}{}{}\n{}\nFix: {}\n", headline(finding), finding.subject.empty() ? "" : ": ",
                  finding.subject, finding.summary, finding.advice);
  cited_.insert(finding.frames.begin(), finding.frames.end());
  const Span& span = finding.span.empty() ? facts.census.span : finding.span;
  pauses_.include(span);
  extent_.include(span);
  involved_.insert(finding.hosts.begin(), finding.hosts.end());
  const AlsoExtract also = find_rule(finding.rule)->also_extract;
  if (also == AlsoExtract::other_ip) other_ip_.include(span);
  for (const StreamId id : finding.streams) add_stream(facts.streams[id], span);
  if (!finding.streams.empty()) return;
  if (finding.hosts.size() == 2) {
    host_pairs_[std::minmax(finding.hosts[0], finding.hosts[1])].include(span);
  } else if (!finding.hosts.empty()) {
    for (const Address& host : finding.hosts) hosts_[host].include(span);
  } else {
    (also == AlsoExtract::every_frame ? everything_ : all_rdma_).include(span);
  }
}

void Subject::add_stream(const Stream& stream, Span span) {
  // After a gap in TCP, a reader can only guess where FPDUs start, so a short run-up is kept whole.
  constexpr FrameNumber longest_run_up = 1000;
  if (stream.transport == Transport::iwarp &&
      stream.span.first.frame + longest_run_up >= span.first.frame) {
    span.include(stream.span.first);
  }
  streams_[stream.id].include(span);
  if (stream.transport != Transport::iwarp) {
    if (stream.transport == Transport::rc || stream.transport == Transport::xrc) {
      if (stream.src_qp || stream.ambiguous)
        unpaired_flows_[{stream.dst, stream.src, stream.src_qp.value_or(any_qp)}].include(span);
    }
    return;
  }
  // Each direction of TCP carries the other's acknowledgements, so both are needed.
  const std::uint32_t port = stream.src_qp.value_or(0);
  for (const FlowKey& flow : {FlowKey{stream.src, stream.dst, port_pair(port, stream.dst_qp)},
                              FlowKey{stream.dst, stream.src, port_pair(stream.dst_qp, port)}}) {
    tcp_flows_[flow].include(span);
    starting_.insert(flow);
  }
}

void Subject::add_handshakes(const Facts& facts) {
  for (const Connection& connection : facts.transport.connections) {
    if (!streams_.contains(connection.client_stream) &&
        !streams_.contains(connection.server_stream))
      continue;
    for (const Sightings* sent : {&connection.requests, &connection.replies}) {
      handshake_.insert(sent->frames.begin(), sent->frames.end());
    }
    handshake_.insert({connection.receipt.frame, connection.ready.frame, connection.rejected.frame,
                       connection.disconnected.frame});
  }
}

Subject::Bearing Subject::bearing_of(const Packet& packet, const Observation& seen) {
  const bool opens_connection = starts_iwarp(packet) || handshake_.contains(packet.frame);
  if (cited_.contains(packet.frame)) return Bearing::evidence;
  if (opens_connection) return Bearing::handshake;
  if (is_within_reach(packet)) return Bearing::inside;
  const Span* span = span_for(packet, seen);
  if (span == nullptr || span->empty()) return Bearing::none;
  return packet.frame >= span->first.frame && packet.frame <= span->last.frame ? Bearing::inside
                                                                               : Bearing::context;
}

void Subject::widen(Reach reach) {
  constexpr FrameNumber least_margin = 256;
  const FrameNumber margin = std::max(least_margin, (extent_.last.frame - extent_.first.frame) / 2);
  const bool throughout = reach >= Reach::hosts_throughout;
  wider_.first.frame =
      throughout || extent_.first.frame <= margin ? 1 : extent_.first.frame - margin;
  wider_.last.frame = throughout ? UINT64_MAX : extent_.last.frame + margin;
  wider_has_all_hosts_ = reach == Reach::all_meanwhile || reach == Reach::everything;
}

bool Subject::is_within_reach(const Packet& packet) const {
  if (packet.frame < wider_.first.frame || packet.frame > wider_.last.frame) return false;
  // Pauses, LLDP and ARP have no IP addresses.
  return wider_has_all_hosts_ || involved_.empty() || !packet.src.is_set() ||
         involved_.contains(packet.src) || involved_.contains(packet.dst);
}

bool Subject::starts_iwarp(const Packet& packet) {
  if (packet.kind != PacketKind::tcp) return false;
  const auto flow =
      starting_.find(FlowKey{packet.src, packet.dst, port_pair(packet.src_port, packet.dst_port)});
  if (flow == starting_.end()) return false;
  if (packet.payload_length > 0) starting_.erase(flow);
  return true;
}

const Span* Subject::span_for(const Packet& packet, const Observation& seen) const {
  if (!everything_.empty()) return &everything_;
  if (packet.kind == PacketKind::pfc || packet.kind == PacketKind::pause) return &pauses_;
  if (packet.kind == PacketKind::sflow) return &extent_;
  const Span* span = span_in(streams_, seen.stream);
  if (packet.kind == PacketKind::trimmed_rdma && involved_.contains(packet.src) &&
      involved_.contains(packet.dst))
    return &extent_;
  if (span == nullptr && packet.kind == PacketKind::tcp) {
    span = span_in(tcp_flows_,
                   FlowKey{packet.src, packet.dst, port_pair(packet.src_port, packet.dst_port)});
  }
  if (span == nullptr && packet.kind == PacketKind::rdma && seen.stream == no_stream &&
      opcode_info(packet.opcode).role != Role::request) {
    span = span_in(unpaired_flows_, FlowKey{packet.src, packet.dst, packet.dest_qp});
    if (span == nullptr) span = span_in(unpaired_flows_, FlowKey{packet.src, packet.dst, any_qp});
  }
  const bool ours = packet.carrier != Carrier::none || packet.is_only_counted() ||
                    packet.kind == PacketKind::lldp || packet.kind == PacketKind::link_control ||
                    seen.stream != no_stream;
  if (span != nullptr) return span;
  if (!ours)
    return packet.kind == PacketKind::tcp || packet.kind == PacketKind::ip ? &other_ip_ : nullptr;
  span = span_in(host_pairs_, std::pair<Address, Address>{std::minmax(packet.src, packet.dst)});
  if (span == nullptr) span = span_in(hosts_, packet.src);
  if (span == nullptr) span = span_in(hosts_, packet.dst);
  return span != nullptr ? span : &all_rdma_;
}

std::span<const std::string> Subject::comments_on(FrameNumber frame) const {
  const auto found = comments_.find(frame);
  return found == comments_.end() ? std::span<const std::string>{} : found->second;
}

}  // namespace rdmascope
